"""Benchmarks. Run each as `python -m tests.benchmarks.NAME`; docs/benchmarks.md has the results."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
