"""The application layer: webhooks, jobs, comments and their commands, macro, console and command line."""

__version__ = "0.2.0"
