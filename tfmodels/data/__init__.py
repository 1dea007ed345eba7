"""Users' files, named data sets and splits."""
