"""Run all benchmarks, or those named. Options that follow the names are passed to each benchmark."""

import pkgutil
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

benchmark_directory = Path(__file__).parent
known_names = [
    module.name.removeprefix("bench_")
    for module in pkgutil.iter_modules([str(benchmark_directory)])
    if module.name.startswith("bench_")
]
names = list(takewhile(lambda argument: not argument.startswith("-"), sys.argv[1:]))
options = sys.argv[1 + len(names) :]
if set(names) - set(known_names) or (options and not names):
    sys.exit(f"Usage: python -m benchmarks [NAME... [OPTION...]], where NAME is one of: {', '.join(known_names)}")
has_failure = False
for name in names or known_names:
    print(f"\n## {name}", flush=True)
    # One process per benchmark, so that memory use and warm caches do not carry over.
    command = [sys.executable, "-m", f"benchmarks.bench_{name}", *options]
    has_failure |= subprocess.run(command, cwd=benchmark_directory.parent).returncode != 0
sys.exit(has_failure)
