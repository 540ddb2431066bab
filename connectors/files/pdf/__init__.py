"""Recovers headings, paragraphs, lists and tables from the pages of a PDF."""
