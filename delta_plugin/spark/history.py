"""A table's newest commits, through Spark."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from delta_plugin.names import TableName

_OPEN_SOURCE_INDEX = "org.apache.spark.sql.delta.files.TahoeLogFileIndex"


def commit_infos(session: Any, name: TableName, limit: int | None) -> list[Mapping[str, Any]]:
    """Newest first. DESCRIBE HISTORY starts a job that costs a third of a small write, and a run
    needs it twice per table, so the log is read directly where the session allows that."""
    if limit and "_jsparkSession" in vars(session) and (found := _from_log(session, name, limit)):
        return found
    statement = f"DESCRIBE HISTORY {name.sql}" + (f" LIMIT {limit}" if limit else "")
    return [row.asDict() for row in session.sql(statement).collect()]


def _from_log(session: Any, name: TableName, limit: int) -> list[Mapping[str, Any]] | None:
    """None unless this is open-source Delta, with every wanted commit as a plain file."""
    from py4j.protocol import Py4JError

    try:
        leaf = session.table(name.sql)._jdf.queryExecution().analyzed().collectLeaves().head()
        index = leaf.relation().location()
        if index.getClass().getName() != _OPEN_SOURCE_INDEX:
            return None
        log, path_class = index.deltaLog(), session._jvm.org.apache.hadoop.fs.Path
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
