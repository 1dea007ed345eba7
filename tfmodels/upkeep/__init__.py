"""What follows a classifier's training: recalibrating, reviewing labels, comparing versions and watching for drift."""
