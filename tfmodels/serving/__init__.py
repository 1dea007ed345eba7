"""Writing, checking and loading exports, and talking to a server."""
