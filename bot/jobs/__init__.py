"""Runs inbox jobs: in order per item, with retries, and once across all workers.

Start reading at `ticket` and `page`, the two main job handlers.
"""
