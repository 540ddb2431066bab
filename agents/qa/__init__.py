"""Search, questions, history and reading over pages and their attachments."""
