"""Copy recipes: PostgreSQL to Delta and back, exactly once. Each builds an ordinary graph."""

from etlantic.sdk import needs_extra

with needs_extra("postgres"):
    from delta_plugin.pipelines.recipes import Copy, delta_to_postgres, postgres_to_delta
    from delta_plugin.pipelines.transforms import polars_transform

__all__ = ["Copy", "delta_to_postgres", "polars_transform", "postgres_to_delta"]
