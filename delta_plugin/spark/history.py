"""A table's newest commits, through Spark."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from delta_plugin.names import TableName

_OPEN_SOURCE_INDEX = "org.apache.spark.sql.delta.files.TahoeLogFileIndex"


def commit_infos(session: Any, name: TableName, limit: int) -> list[Mapping[str, Any]]:
    """Newest first. DESCRIBE HISTORY starts a job that costs a third of a small write, and a run
    needs it twice per table, so the log is read directly where the session allows that."""
    if _is_classic(session) and (found := _from_log(session, name, limit)):
        return found
    statement = f"DESCRIBE HISTORY {name.sql} LIMIT {limit}"
    return [row.asDict() for row in session.sql(statement).collect()]


def transaction_version(session: Any, name: TableName, app: str) -> int | None:
    """None if there is none, or the session does not let the log be read directly."""
    if not _is_classic(session):
        return None
    from py4j.protocol import Py4JError

    try:
        log = _log(session, name)
        found = log and log.unsafeVolatileSnapshot().transactions().get(app)
        return int(found.get()) if found and found.isDefined() else None
    except Py4JError:
        return None  # The history is then searched, which either answers or raises the real error.


def _is_classic(session: Any) -> bool:
    return "_jsparkSession" in vars(session)


def _log(session: Any, name: TableName) -> Any:
    """The JVM's DeltaLog, if this is open-source Delta."""
    leaf = session.table(name.sql)._jdf.queryExecution().analyzed().collectLeaves().head()
    index = leaf.relation().location()
    return index.deltaLog() if index.getClass().getName() == _OPEN_SOURCE_INDEX else None


def _from_log(session: Any, name: TableName, limit: int) -> list[Mapping[str, Any]] | None:
    """None unless this is open-source Delta, with every wanted commit as a plain file."""
    from py4j.protocol import Py4JError

    try:
        if (log := _log(session, name)) is None:
            return None
        path_class = session._jvm.org.apache.hadoop.fs.Path
        folder, store, settings = log.logPath(), log.store(), log.newDeltaHadoopConf()
        files = folder.getFileSystem(settings)

        def commit(version: int) -> Any:
            return path_class(folder, f"{version:020}.json")

        newest = log.unsafeVolatileSnapshot().version()
        while files.exists(commit(newest + 1)):
            newest += 1
        found: list[Mapping[str, Any]] = []
        for version in range(newest, max(newest - limit, -1), -1):
            lines = store.readAsIterator(commit(version), settings)
            try:
                first = json.loads(lines.next())
            finally:
                lines.close()
            if "commitInfo" not in first:
                return None
            found.append(first["commitInfo"] | {"version": version})
    except Py4JError:
        return None  # DESCRIBE HISTORY then either answers or raises the real error.
    return found
