"""Keyword and embedding search over blocks and items, shared by all agents."""
