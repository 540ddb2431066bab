"""The demo: runs the bot against a fake Atlassian server."""
