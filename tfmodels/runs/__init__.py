"""Whole jobs, as the commands, the estimators and the TFX trainer start them."""
