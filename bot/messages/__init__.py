"""Builds markup-independent messages from the agents' results."""
