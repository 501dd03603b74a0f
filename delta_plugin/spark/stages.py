"""Short-lived tables in a Spark catalog, and the removal of those that killed runs left.

A run on the same machine knows such a table at once, by a claim whose lock nobody holds. Any other
knows it by its age, so a live run renews the tables that it keeps for long.
"""

from __future__ import annotations

import logging
import re
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from delta_plugin.names import TableName, local_path
from etlantic.sdk import Scratch

PREFIX = "_etlantic_stage_"
LIFETIME = 24 * 3600
RENEWAL = LIFETIME / 3
_RENEWED = "etlantic.renewed"
_STRAGGLING = 3600
"""The seconds for which a server may go on making the table of a client that has died."""

_log = logging.getLogger("etlantic")


class Stages:
    def __init__(self, session: SparkSession, schema: TableName) -> None:
        self._session = session
        self._schema = schema

    @contextmanager
    def holding(self, frame: DataFrame) -> Iterator[DataFrame]:
        self.sweep_claimed()
        self._sweep_expired()
        claim = Scratch.claim(str(self._schema))
        name = f"{PREFIX}{int(time.time())}_{claim.id}"
        try:
            try:
                frame.writeTo(self._sql(name)).using("delta").create()
                with self._renewing(name):
                    yield self._session.table(self._sql(name))
            finally:
                self._drop(name)
            claim.remove()
        finally:
            claim.abandon()  # After a failure, files or even the table may remain.

    def sweep_claimed(self) -> None:
        """Costs Spark nothing unless a run on this machine has left a claim."""
        with _tolerating():
            for claim in Scratch.abandoned_claims(str(self._schema)):
                if self._remove(claim.id) or not _is_recent(claim.folder):
                    claim.remove()

    def _remove(self, id_: str) -> bool:
        """Whether its table was found. A driver that died before naming it left only a folder."""
        if not self._session.catalog.databaseExists(self._schema.sql):
            return False
        tables = [name for name in self._names() if name.endswith(id_)]
        for name in tables:
            self._drop(name)
        location = local_path(self._session.catalog.getDatabase(self._schema.sql).locationUri or "")
        for folder in Path(location).glob(f"{PREFIX}*_{id_}") if location else ():
            shutil.rmtree(folder)
        return bool(tables)

    def _sweep_expired(self) -> None:
        expired = time.time() - LIFETIME
        for name in self._names():
            made = re.fullmatch(rf"{PREFIX}(\d+)_[0-9a-f]{{32}}", name)
            with _tolerating():
                if made and int(made[1]) < expired and self._renewed_at(name) < expired:
                    self._drop(name)

    @contextmanager
    def _renewing(self, name: str) -> Iterator[None]:
        over = threading.Event()

        def renew() -> None:
            while not over.wait(RENEWAL):
                setting = f"'{_RENEWED}' = '{int(time.time())}'"
                with _tolerating():
                    self._session.sql(
                        f"ALTER TABLE {self._sql(name)} SET TBLPROPERTIES ({setting})"
                    )

        thread = threading.Thread(target=renew, name="etlantic-stage", daemon=True)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()

    def _renewed_at(self, name: str) -> int:
        settings = self._session.sql(f"SHOW TBLPROPERTIES {self._sql(name)}").collect()
        return next((int(row.value) for row in settings if row.key == _RENEWED), 0)

    def _names(self) -> list[str]:
        listed = self._session.sql(f"SHOW TABLES IN {self._schema.sql} LIKE '{PREFIX}*'")
        return [row.tableName for row in listed.collect()]

    def _drop(self, name: str) -> None:
        self._session.sql(f"DROP TABLE IF EXISTS {self._sql(name)}")

    def _sql(self, name: str) -> str:
        return self._schema.child(name).sql


def _is_recent(folder: Path) -> bool:
    return folder.exists() and folder.stat().st_mtime > time.time() - _STRAGGLING


@contextmanager
def _tolerating() -> Iterator[None]:
    """A stage may be another user's, or go while we look at it. That is no reason to fail a run."""
    try:
        yield
    except (OSError, PySparkException) as error:
        _log.warning("A staging table could not be looked after: %s", error)
