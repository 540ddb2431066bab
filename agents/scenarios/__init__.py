"""Generate test scenarios from a chapter or a story, with a coverage report."""
