"""Connections, and text that stays text in SQL."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import Any
from urllib.parse import unquote, urlsplit

from adbc_driver_manager import Error
from adbc_driver_postgresql import dbapi

from etlantic.sdk import Code, FailureKind, fault, keep_secret, redact

# These fix how values are spelled as text, in both directions.
_SETTINGS = {
    "DateStyle": "ISO, YMD",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "standard_conforming_strings": "on",
}
_TRANSIENT = re.compile(r"(?i)connect|deadlock|could not serialize|shutting down|server closed")


def name(identifier: str) -> str:
    if not identifier or "\0" in identifier or len(identifier.encode()) > 63:
        raise fault(
            Code.INVALID_ARGUMENT, f"{identifier!r} is not a PostgreSQL name of 1 to 63 bytes."
        )
    return '"' + identifier.replace('"', '""') + '"'


def text(value: object) -> str:
    """A literal. With bound parameters the driver would hold a whole result in memory."""
    return "E'" + str(value).replace("\\", "\\\\").replace("'", "''") + "'"


class Server:
    def __init__(self, url: str) -> None:
        parts = urlsplit(re.sub(r"^postgres(ql)?(\+\w+)?://", "postgresql://", url))
        if parts.scheme != "postgresql":
            raise fault(Code.INVALID_ARGUMENT, "Expected a URL that starts with postgresql://.")
        self._url = re.sub(r"^[\w+]+", "postgresql", url)
        login, _, place = self._url.removeprefix("postgresql://").rpartition("@")
        for secret in (login.partition(":")[2], *re.findall(r"password=([^&]+)", url)):
            keep_secret(secret)
            keep_secret(unquote(secret))
        self._idle: SimpleQueue[Session] = SimpleQueue()
        self.address = redact(place.partition("?")[0])

    @contextmanager
    def connect(self) -> Iterator[Session]:
        """Each statement commits by itself, unless BEGIN was run."""
        session = None
        try:
            session = self._take()
            yield session
            if session.in_transaction:
                session.run("ROLLBACK")
            self._idle.put(session)
            session = None
            return
        except Error as error:
            cause = " ".join(redact(str(error)).partition("Query was:")[0].split())
        finally:
            if session:
                session.connection.close()
        # Raised out here, since the driver's own error may quote the URL.
        transient = _TRANSIENT.search(cause) and "authentication" not in cause
        kind = FailureKind.TRANSIENT if transient else FailureKind.PERMANENT
        raise fault(
            Code.DATABASE_UNREACHABLE if transient else Code.NODE_FAILED,
            f"PostgreSQL at {self.address}: {cause}",
            kind=kind,
        )

    def release(self) -> None:
        while session := self._reuse():
            session.connection.close()

    def _reuse(self) -> Session | None:
        try:
            return self._idle.get_nowait()
        except Empty:
            return None

    def _take(self) -> Session:
        """Opening a connection costs more than most of our statements, so a run reuses one."""
        if session := self._reuse():
            return session
        session = Session(dbapi.connect(self._url, autocommit=True))
        settings = (f"set_config('{key}', '{value}', false)" for key, value in _SETTINGS.items())
        session.rows(f"SELECT {', '.join(settings)}")
        return session


class Session:
    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.in_transaction = False

    def rows(self, query: str) -> list[dict[str, Any]]:
        with self.connection.cursor() as cursor:
            cursor.execute(query)
            return list(cursor.fetch_arrow_table().to_pylist())

    def row(self, query: str) -> dict[str, Any]:
        return self.rows(query)[0]

    def value(self, query: str) -> Any:
        return next(iter(self.row(query).values()))

    def run(self, statement: str) -> int:
        """Gives the number of rows changed."""
        if statement.startswith(("BEGIN", "COMMIT", "ROLLBACK")):
            self.in_transaction = statement.startswith("BEGIN")
        with self.connection.cursor() as cursor:
            cursor.adbc_statement.set_sql_query(statement)
            return int(cursor.adbc_statement.execute_update())
