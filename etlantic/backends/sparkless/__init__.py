"""Sparkless, the mock of PySpark that unit tests use. It works only on the thread that made it."""

from etlantic.sdk import needs_extra

with needs_extra("sparkless"):
    from etlantic.backends.sparkless.engine import SparklessEngine

__all__ = ["SparklessEngine"]
