"""Readers for ticket, test, question and document files, and writers for CSV and XLSX."""
