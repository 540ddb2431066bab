"""Jira and Confluence, Cloud and Data Center, as typed records."""
