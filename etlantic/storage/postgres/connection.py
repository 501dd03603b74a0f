"""Connections, and text that stays text in SQL."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from adbc_driver_manager import Error
from adbc_driver_postgresql import dbapi

from etlantic.sdk import Code, FailureKind, fault, interruptibly, keep_secret, redact

T = TypeVar("T")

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
        except (Error, OSError) as error:
            # In the middle of a result, the driver's errors come through Arrow.
            if isinstance(error, OSError) and not str(error).startswith("[libpq]"):
                raise
            cause = " ".join(redact(str(error)).partition("Query was:")[0].split())
        finally:
            if session:
                session.close()
        # Raised out here, since the driver's own error may quote the URL.
        transient = _TRANSIENT.search(cause) and "authentication" not in cause
        kind = FailureKind.TRANSIENT if transient else FailureKind.PERMANENT
        raise fault(
            Code.DATABASE_UNREACHABLE if transient else Code.NODE_FAILED,
            f"PostgreSQL at {self.address}: {cause}",
            "Run again once it can be reached. Nothing is half written." if transient else None,
            kind=kind,
        )

    def release(self) -> None:
        while session := self._reuse():
            session.close()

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
        try:
            session.rows(f"SELECT {', '.join(settings)}")
        except BaseException:
            session.close()
            raise
        return session


class Session:
    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.in_transaction = False
        self._busy = threading.Lock()

    def call(self, work: Callable[[], T]) -> T:
        """On the main thread, the driver would take Ctrl-C and never tell the run."""

        def alone() -> T:
            with self._busy:
                return work()

        return interruptibly(alone, self.cancel)

    def cancel(self) -> None:
        """End the running statement, from any thread."""
        with suppress(Error):  # It has ended, or the connection is gone.
            self.connection.adbc_cancel()

    def close(self) -> None:
        if not self._busy.locked():  # Else a second Ctrl-C has left it to a thread of its own.
            self.connection.close()

    def rows(self, query: str) -> list[dict[str, Any]]:
        def fetch() -> list[dict[str, Any]]:
            with self.connection.cursor() as cursor:
                return list(cursor.execute(query).fetch_arrow_table().to_pylist())

        return self.call(fetch)

    def row(self, query: str) -> dict[str, Any]:
        return self.rows(query)[0]

    def value(self, query: str) -> Any:
        return next(iter(self.row(query).values()))

    def run(self, statement: str) -> int:
        """Gives the number of rows changed."""
        if statement.startswith(("BEGIN", "COMMIT", "ROLLBACK")):
            self.in_transaction = statement.startswith("BEGIN")

        def update() -> int:
            with self.connection.cursor() as cursor:
                cursor.adbc_statement.set_sql_query(statement)
                return int(cursor.adbc_statement.execute_update())

        return self.call(update)
