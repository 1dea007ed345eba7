"""The vectors of words and topics."""
