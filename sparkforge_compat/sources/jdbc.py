"""A JDBC source: through Spark's reader or, where there is no JVM, the database's own driver."""

from __future__ import annotations

import re
from contextlib import closing
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from etlantic.sdk import Code, expr, fault, needs_extra, quoted
from sparkforge_compat.sources.frames import to_spark
from sparkforge_compat.sources.models import JdbcSource, is_given
from sparkforge_compat.spark import is_sparkless

_LIBPQ_NAMES = {
    "sslmode": "sslmode",
    "sslcert": "sslcert",
    "sslkey": "sslkey",
    "sslrootcert": "sslrootcert",
    "sslpassword": "sslpassword",
    "options": "options",
    "applicationname": "application_name",
    "connecttimeout": "connect_timeout",
}
_CHANGE_ROWS = {"customschema", "sessioninitstatement", "preparequery", "prefertimestampntz"}


def read(source: JdbcSource, spark: Any) -> Any:
    relation = str(source.table if is_given(source.table) else source.query)
    if re.match(r"\s*(select|with)\s", relation, re.IGNORECASE):
        relation = f"({relation.rstrip().rstrip(';')}\n) source_query"
    if is_sparkless(spark) or "delta_catalog" in vars(spark):
        return to_spark(_fetch(source, relation), spark)
    driver = {"driver": source.driver} if source.driver else {}
    frame = spark.read.jdbc(source.url, relation, properties=source.properties | driver)
    frame.schema  # noqa: B018 - Spark Connect would not try the database until later
    return frame


def _fetch(source: JdbcSource, relation: str) -> Any:
    with needs_extra("sql"):
        import sqlalchemy as sa

    from etlantic.backends.sql import SqlEngine

    with closing(SqlEngine(_url(source))) as engine:
        frame = engine.frame(sa.text("SELECT * FROM " + relation.replace(":", r"\:")))
        # As in Spark, a number with no declared scale is rounded to 18 places.
        loose = {name: kind for name, kind in frame.schema.items() if kind == "decimal(38,18)"}
        rounded = {name: expr.col(name).try_cast(kind) for name, kind in loose.items()}
        return engine.to_arrow(engine.with_columns(frame, rounded)).read_all()


def _url(source: JdbcSource) -> Any:
    import sqlalchemy as sa

    parts = urlsplit(source.url.removeprefix("jdbc:"))
    given = source.properties | dict(parse_qsl(parts.query))
    settings = {key.lower(): str(value) for key, value in given.items()}
    hint = "Use a SqlAlchemySource, or Spark on a JVM."
    if unknown := settings.keys() & _CHANGE_ROWS:
        message = f"The embedded session cannot apply the JDBC option {quoted(sorted(unknown))}."
        raise fault(Code.INVALID_ARGUMENT, message, hint)
    if parts.scheme == "sqlite":
        read_only = {"mode": "ro", "uri": "true"}
        return sa.URL.create("sqlite", database=f"file:{parts.path}", query=read_only)
    if parts.scheme != "postgresql" or "," in parts.netloc:
        message = "The embedded session reads JDBC URLs of SQLite and of one PostgreSQL host only."
        raise fault(Code.INVALID_ARGUMENT, message, hint)
    query = {name: settings[key] for key, name in _LIBPQ_NAMES.items() if key in settings}
    if settings.get("ssl", "false").lower() != "false":
        query.setdefault("sslmode", "verify-full")
    if schemas := settings.get("currentschema"):
        search_path = re.sub(r"[\\\s]", r"\\\g<0>", schemas)
        query["options"] = f"{query.get('options', '')} -csearch_path={search_path}".strip()
    login = settings.get("user"), settings.get("password")
    database = unquote(parts.path.removeprefix("/"))
    return sa.URL.create("postgresql", *login, parts.hostname, parts.port, database, query)
