"""Connectors for chat and embedding models."""
