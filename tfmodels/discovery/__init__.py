"""Finding the topics of an inbox that nobody has labelled, naming them, and telling which are growing."""
