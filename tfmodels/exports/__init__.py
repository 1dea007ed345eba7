"""The format of an export: writing, checking, numbering, loading and running it."""
