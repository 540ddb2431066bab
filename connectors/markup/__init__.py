"""Reads, writes and edits Atlassian's formats, HTML and Markdown."""
