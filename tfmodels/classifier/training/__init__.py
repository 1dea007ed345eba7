"""The training step, its noise, and the epochs."""
