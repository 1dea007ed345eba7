"""Accuracy, speed, size and scale beside peers. tools/benchmark runs them."""
