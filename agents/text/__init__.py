"""Text analysis shared by all agents."""
