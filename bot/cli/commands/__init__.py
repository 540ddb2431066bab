"""One module per command. Each defines `app` and defers slow imports until the command runs."""
