"""The timer of every side of bench_peer. It imports only the standard library, which the peers' environments have."""

import time
from contextlib import contextmanager


class StepTimer:
    def __init__(self):
        self.seconds = {"wall": {}, "CPU": {}}  # by clock, then by step

    @contextmanager
    def measure_step(self, step):
        started_wall, started_cpu = time.perf_counter(), time.process_time()
        yield
        self.seconds["wall"][step] = time.perf_counter() - started_wall
        self.seconds["CPU"][step] = time.process_time() - started_cpu
