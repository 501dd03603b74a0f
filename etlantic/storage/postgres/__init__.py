"""PostgreSQL tables as assets, for any engine, streamed through ADBC."""

from etlantic.sdk import needs_extra

with needs_extra("postgres"):
    from etlantic.storage.postgres.table import PostgresTable, from_url

__all__ = ["PostgresTable", "from_url"]
