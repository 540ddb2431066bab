"""Change impact analysis: finds the tickets and tests that a document edit invalidates."""
