"""Distribution strategies, run folders and checkpoints."""
