"""Builds the release report from stored data, without a model. Start reading at `report.py`."""
