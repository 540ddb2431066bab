"""Scenarios without a model: only text that is already a test, or becomes one by substituting a boundary value."""
