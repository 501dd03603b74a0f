"""Benchmarks. Run each from a checkout, as `python -m benchmarks.NAME`."""
