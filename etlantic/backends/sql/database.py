"""One connection, shared by the threads of a run, and its transactions."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from hashlib import blake2b
from typing import Any

import sqlalchemy as sa

from etlantic.backends.sql import duck
from etlantic.sdk import Code, Failure, FailureKind, fault, needs_extra, redact

DUCKDB, POSTGRESQL, SQLITE = DIALECTS = ("duckdb", "postgresql", "sqlite")
SQLITE_HASH = "etlantic_hash"
CONNECT_SECONDS = 10

# SQLSTATE: a lost connection, a lost race, no resources, or a server that is going down.
_TRANSIENT_STATE = re.compile(r"08|40|53|55P03|57P")
_TRANSIENT_TEXT = re.compile(r"database is locked|Conflict on|write-write conflict", re.IGNORECASE)
_MAX_LENGTH = 2000


def parse_url(url: str | sa.URL) -> sa.URL:
    try:
        parsed = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        # Neither the text nor the cause is shown: either may hold a password.
        hint = "Write postgresql://user:password@host/database, sqlite:///file or duckdb:///file."
        raise fault(Code.INVALID_ARGUMENT, "The database URL cannot be read.", hint) from None
    if "@" in (parsed.host or ""):
        raise fault(Code.INVALID_ARGUMENT, "An @ in a URL's password must be written as %40.")
    return parsed.set(drivername=POSTGRESQL) if parsed.drivername == "postgres" else parsed


def address(url: sa.URL) -> str:
    """Where a URL points, without its user, password or options."""
    bare = sa.URL.create(url.get_backend_name(), host=url.host, port=url.port)
    return f"{bare}/{url.database or ''}"


def open_url(url: str | sa.URL) -> sa.Engine:
    """A SQLAlchemy engine that keeps no idle connection."""
    url = parse_url(url)
    options: dict[str, Any] = {}
    if url.get_backend_name() == SQLITE:
        options["check_same_thread"] = False
    elif url.get_backend_name() == POSTGRESQL and "connect_timeout" not in url.query:
        libpq = url.get_driver_name().startswith("psycopg")
        options = {"connect_timeout": CONNECT_SECONDS} if libpq else {}
    return sa.create_engine(url, poolclass=sa.NullPool, connect_args=options, hide_parameters=True)


@contextmanager
def reaching(url: sa.URL) -> Iterator[None]:
    """Turn a failure to connect into an error that names the database."""
    try:
        yield
    except sa.exc.DBAPIError as error:
        message = f"Could not connect to {address(url)}: {classify(error).message}"
        raise fault(Code.DATABASE_UNREACHABLE, message, kind=FailureKind.TRANSIENT) from error


def classify(error: sa.exc.StatementError) -> Failure:
    """The driver's own words, without the statement, its parameters or a row's values."""
    cause = error.orig or error
    state = getattr(cause, "sqlstate", None) or getattr(cause, "pgcode", None) or ""
    text = re.split(r"\n+(?:LINE \d|DETAIL:|CONTEXT:)", str(cause))[0]
    lost = getattr(error, "connection_invalidated", False)
    transient = lost or _TRANSIENT_STATE.match(state) or _TRANSIENT_TEXT.search(text)
    message = f"{type(cause).__name__}: {redact(' '.join(text.split()))[:_MAX_LENGTH]}"
    return Failure(message, FailureKind.TRANSIENT if transient else FailureKind.PERMANENT)


class Database:
    """Connects on first use. `given` is whatever `SqlEngine` takes as `connection`."""

    def __init__(self, given: Any) -> None:
        if isinstance(given, str | sa.URL):
            given = parse_url(given)
        elif isinstance(given, sa.Connection):
            from sqlalchemy.orm import Session

            # A transaction that the caller has open stays theirs to end.
            given = Session(given, join_transaction_mode="create_savepoint")
        self._given = given
        self.session: Any = given if hasattr(type(given), "get_bind") else None
        self.url, self.dialect = self._identify()
        self._own: sa.Connection | None = None
        self._active: sa.Connection | None = None
        self._lock = threading.RLock()
        self._closing = ExitStack()

    @contextmanager
    def transaction(self, *, writes: bool = False) -> Iterator[sa.Connection]:
        """Commits at the end of the outermost block, so no lock outlives it."""
        with self._lock:
            if self._active is not None:
                yield self._active
                return
            self._active = connection = self._connect()
            owner = self.session or connection
            try:
                with self._atomic(connection, writes):
                    yield connection
                owner.commit()
            except BaseException as error:
                owner.rollback()
                if isinstance(error, sa.exc.DBAPIError) and error.connection_invalidated:
                    message = (
                        f"Lost the connection to {address(self.url)}: {classify(error).message}"
                    )
                    raise fault(
                        Code.DATABASE_UNREACHABLE, message, kind=FailureKind.TRANSIENT
                    ) from error
                raise
            finally:
                self._active = None

    def interrupt(self) -> None:
        """Stop the running statement, from any thread."""
        if (active := self._active) is not None and not active.invalidated:
            driver: Any = active.connection.dbapi_connection
            stop = getattr(driver, "interrupt", None) or getattr(driver, "cancel", None)
            if stop is not None:
                stop()

    def close(self) -> None:
        with self._lock:
            self._own = None
            self._closing.close()

    def _identify(self) -> tuple[sa.URL, str]:
        given = self._given
        if self.session is not None:
            url = self.session.get_bind().engine.url
        elif isinstance(given, sa.URL | sa.Engine):
            url = given if isinstance(given, sa.URL) else given.url
        elif given is None or "duckdb" in type(given).__module__:
            url = sa.URL.create(DUCKDB)
        else:
            message = f"A {type(given).__name__} is not a database connection."
            hint = "Give a URL, a DuckDB connection, or a SQLAlchemy Engine, Connection or Session."
            raise fault(Code.INVALID_ARGUMENT, message, hint)
        if (dialect := url.get_backend_name()) not in DIALECTS:
            message = f"The sql engine runs on DuckDB, PostgreSQL and SQLite, not on {dialect}."
            raise fault(Code.INVALID_ARGUMENT, message)
        return url, dialect

    def _connect(self) -> sa.Connection:
        with reaching(self.url):
            if self.session is None and self._own is None:
                self._own = self._closing.enter_context(self._open())
            connection: sa.Connection = self._own or self.session.connection()
            driver: Any = connection.connection.dbapi_connection  # Opens a lost one again.
        if self.dialect == SQLITE and SQLITE_HASH not in connection.info:
            driver.create_function(SQLITE_HASH, 1, _hash, deterministic=True)
            connection.info[SQLITE_HASH] = True
        return connection

    def _open(self) -> sa.Connection:
        given = self._given
        if isinstance(given, sa.Engine):
            return given.connect()
        with needs_extra("sql"):
            if self.dialect != DUCKDB:
                return open_url(self.url).connect()
            if given is None or isinstance(given, sa.URL):
                given = duck.open_file(self.url.database or ":memory:")
                self._closing.callback(given.close)
            return duck.connect(given)

    @contextmanager
    def _atomic(self, connection: sa.Connection, writes: bool) -> Iterator[None]:
        """Begin by hand where the driver would commit each statement, or each DDL statement."""
        driver: Any = connection.connection.dbapi_connection
        sqlite = self.dialect == SQLITE
        autocommits = getattr(driver, "autocommit", None) is True or (
            sqlite and driver.isolation_level is None
        )
        begins = writes and (not driver.in_transaction if sqlite else autocommits)
        if begins:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if sqlite else "BEGIN")
        if not (begins and autocommits):  # The driver ends it, when its owner says so.
            yield
            return
        try:
            yield
        except BaseException:
            if not connection.invalidated and getattr(driver, "in_transaction", True):
                connection.exec_driver_sql("ROLLBACK")
            raise
        connection.exec_driver_sql("COMMIT")


def _hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)
