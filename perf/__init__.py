"""The speed and accuracy suite: `python -m perf --help`, docs/performance.md and docs/accuracy.md."""
