"""Scores of a classifier's answers, and the baseline that they are set beside."""
