"""Bidirectional Hierarchical Skip-Gram: document embeddings and search."""
