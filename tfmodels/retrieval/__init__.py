"""The search index of a BHSG export: its rows, keywords and ranking."""
