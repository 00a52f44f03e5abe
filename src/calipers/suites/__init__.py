"""Benchmark suites: reading them, running a model over one, and scoring the run."""
