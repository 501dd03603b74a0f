"""The PySpark engine: a classic session, Spark Connect, or anything that speaks it."""

from etlantic.sdk import needs_extra

with needs_extra("local' or 'spark"):
    from etlantic.backends.pyspark.engine import PySparkEngine

__all__ = ["PySparkEngine"]
