"""Confluence macro: the frontend and its backend routes for Cloud and Data Center."""
