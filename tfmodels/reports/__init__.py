"""Metrics, TensorBoard and the HTML report."""
