"""Admin console: server-rendered pages protected by one password."""
