"""Shared by all entry points: `Services`, `JobContext`, and access to the stored tickets and pages."""
