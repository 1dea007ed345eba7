"""The named data sets: finding their files, and reading them."""
