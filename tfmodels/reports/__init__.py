"""What people read of a run: the HTML report, TensorBoard and plain text."""
