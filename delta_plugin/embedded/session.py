"""A SparkSession on a Sail server that runs inside this process."""

from __future__ import annotations

import atexit
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar
from zoneinfo import available_timezones

import pyspark
from pysail.spark import SparkConnectServer
from pyspark.sql.connect.session import SparkSession

from delta_plugin.embedded.branches import announce_computed_types
from delta_plugin.embedded.catalog import CATALOG, ZONED_CATALOG, EmbeddedCatalog
from delta_plugin.embedded.frames import Reader, SessionCatalog
from delta_plugin.embedded.functions import add_implicit_casts
from delta_plugin.embedded.parquet import write_one_file
from delta_plugin.embedded.stage import SessionScratch
from delta_plugin.embedded.statements import run_statement
from delta_plugin.embedded.writes import watch_writes
from delta_plugin.warehouse import Warehouse
from etlantic.sdk import Code, fault, quoted

_CATALOGS = ", ".join(
    f'{{name="{name}", type="memory", initial_database=["default"]}}'
    for name in (CATALOG, ZONED_CATALOG)
)
_SERVER_DEFAULTS = {
    "RUST_LOG": "off",  # Every error also reaches the caller as an exception.
    "SAIL_CATALOG__LIST": f"[{_CATALOGS}]",
    "SAIL_CATALOG__DEFAULT_CATALOG": CATALOG,
    # Parquet statistics leave NaN out. Trusting them, Sail would skip its rows or change its value.
    "SAIL_EXECUTION__COLLECT_STATISTICS": "false",
    "SAIL_PARQUET__PRUNING": "false",
    "SAIL_PARQUET__ENABLE_PAGE_INDEX": "false",
    "SAIL_SPARK__SESSION_TIMEOUT_SECS": str(365 * 24 * 3600),  # A notebook may sit idle for days.
}


class EmbeddedSession(SparkSession):
    sees_local_files = True
    """Tells the PySpark engine that it may scan a file of this machine."""
    _open: ClassVar[dict[Path, EmbeddedSession]] = {}
    _opening: ClassVar[threading.Lock] = threading.Lock()

    @classmethod
    def at(cls, warehouse: Warehouse) -> EmbeddedSession:
        with cls._opening:
            if warehouse.root not in cls._open:
                cls._open[warehouse.root] = cls(warehouse)
            session = cls._open[warehouse.root]
        # Beside a full PySpark, this is what makes its functions build Connect columns.
        os.environ["SPARK_CONNECT_MODE_ENABLED"] = "1"
        SparkSession._default_session = SparkSession._active_session.session = session
        return session

    def __init__(self, warehouse: Warehouse) -> None:
        if unusable := set(str(warehouse.root)) & set("[]|"):
            message = f"delta-rs cannot keep tables under {warehouse.root}."
            raise fault(Code.INVALID_ARGUMENT, message, f"Use a path without {quoted(unusable)}.")
        _check_client()
        scratch = SessionScratch(warehouse.root / "_staging")
        checkpoints = scratch.paths.for_sail(scratch.folder / "checkpoints")
        with _environment(_SERVER_DEFAULTS | {"SAIL_EXECUTION__CHECKPOINT__PATH": checkpoints}):
            self._server = SparkConnectServer("127.0.0.1", 0)
            self._server.start(background=True)
        _, port = self._server.listening_address or ("", 0)
        super().__init__(f"sc://127.0.0.1:{port}")
        self.conf.set("spark.sql.ansi.enabled", "false")  # As in Spark 3.5.
        # PySpark would walk the stack at each operation on a column, for a hint that Sail ignores.
        self.conf.set("spark.python.sql.dataFrameDebugging.enabled", "false")
        self.conf.set("spark.sql.warehouse.dir", str(warehouse.root))
        # The JVM follows TZ. Sail looks only at the system's setting.
        if (zone := os.environ.get("TZ", "").lstrip(":")) and zone in available_timezones():
            self.conf.set("spark.sql.session.timeZone", zone)
        self.delta_catalog = EmbeddedCatalog(self, super().sql, warehouse, scratch)
        announce_computed_types(self._client)
        add_implicit_casts()
        _take_back_interrupts()
        watch_writes(self._client, self.delta_catalog)
        atexit.register(self.stop)

    @cached_property
    def catalog(self) -> SessionCatalog:
        return SessionCatalog(self)

    @property
    def read(self) -> Reader:
        return Reader(self)

    def sql(self, sqlQuery: str, args: Any = None, **kwargs: Any) -> Any:
        return run_statement(
            self.delta_catalog, sqlQuery, partial(super().sql, args=args, **kwargs)
        )

    def write_parquet_file(self, frame: Any, path: Path) -> bool:
        return write_one_file(self.delta_catalog.scratch, frame, path)

    def stop(self) -> None:
        if self._open.get(self.delta_catalog.warehouse.root) is not self:
            return
        del self._open[self.delta_catalog.warehouse.root]
        atexit.unregister(self.stop)
        try:
            super().stop()
            self._server.stop()
        finally:
            self.delta_catalog.scratch.close()
        for other in list(self._open.values())[-1:]:
            self.at(other.delta_catalog.warehouse)


def _take_back_interrupts() -> None:
    """Once it serves, Sail shuts down on Ctrl-C, and the client then retries for ten minutes.

    It hooks the signal once in a process. Python can replace that hook only on the main thread.
    """
    handler = signal.getsignal(signal.SIGINT)
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, handler)


def _check_client() -> None:
    if tuple(map(int, pyspark.__version__.split(".")[:2])) >= (4, 3):
        raise fault(
            Code.MISSING_EXTRA,
            f"The embedded session does not work with PySpark {pyspark.__version__}.",
            "Install 'pyspark<4.3', or use Spark itself, as with --engine spark.",
        )


@contextmanager
def _environment(defaults: Mapping[str, str]) -> Iterator[None]:
    """Sail takes its settings from the environment as it starts. The user's own come first."""
    added = defaults.keys() - os.environ.keys()
    os.environ.update({key: defaults[key] for key in added})
    try:
        yield
    finally:
        for key in added:
            del os.environ[key]
