"""Calling a server over REST or gRPC."""
