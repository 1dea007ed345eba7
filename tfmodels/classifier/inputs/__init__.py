"""What the network reads: batches of records, encoder states, and texts that a teacher has labelled."""
