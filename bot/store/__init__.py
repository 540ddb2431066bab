"""The database, which is the source of truth: the vector index can be rebuilt from it."""
