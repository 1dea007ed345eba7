"""The index of a corpus: its vectors, keywords and columns."""
