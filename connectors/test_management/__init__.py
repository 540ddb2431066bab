"""Clients and formats of test management tools. `connect.connect_test_tool` is the entry point."""
