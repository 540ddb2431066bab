"""Builds downloadable files: workbooks, HTML reports and import formats of test tools."""
