"""The pandas engine. Steps get DataFrames of Arrow-backed columns, which keep every type."""

from etlantic.sdk import needs_extra

with needs_extra("pandas"):
    from etlantic.backends.pandas.engine import PandasEngine

__all__ = ["PandasEngine"]
