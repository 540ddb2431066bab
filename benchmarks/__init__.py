"""Quality and performance benchmarks, run with `python -m benchmarks`."""
