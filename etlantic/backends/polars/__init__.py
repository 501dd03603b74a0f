"""The Polars engine. Steps take and give lazy frames."""

from etlantic.sdk import needs_extra

with needs_extra("polars"):
    from etlantic.backends.polars.engine import PolarsEngine

__all__ = ["PolarsEngine"]
