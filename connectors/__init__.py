"""Connectors that expose external systems and files as typed records."""
