"""The SQL engine and its tables: DuckDB, PostgreSQL and SQLite."""

from etlantic.sdk import needs_extra

with needs_extra("sql"):
    from etlantic.backends.sql.database import open_url
    from etlantic.backends.sql.engine import SqlEngine
    from etlantic.backends.sql.frames import SqlFrame
    from etlantic.backends.sql.storage import SqlStaging, SqlTable

__all__ = ["SqlEngine", "SqlFrame", "SqlStaging", "SqlTable", "open_url"]
