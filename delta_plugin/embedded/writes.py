"""The writers of a frame, such as `saveAsTable`, which reach the session only as commands."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from delta_plugin.embedded.catalog import EmbeddedCatalog
from delta_plugin.embedded.statements import correct_table
from delta_plugin.embedded.statistics import correct_last_commit
from delta_plugin.names import TableName, local_path


def watch_writes(client: Any, catalog: EmbeddedCatalog) -> None:
    execute = client.execute_command

    def execute_command(command: Any, *args: Any, **kwargs: Any) -> Any:
        kind = command.WhichOneof("command_type")
        if kind not in ("write_operation", "write_operation_v2"):
            return execute(command, *args, **kwargs)
        write = getattr(command, kind)
        named = write.table if kind == "write_operation" else write
        with _by_name(catalog, named) if named.table_name else _by_path(catalog, write):
            return execute(command, *args, **kwargs)

    vars(client)["execute_command"] = execute_command


@contextmanager
def _by_name(catalog: EmbeddedCatalog, write: Any) -> Iterator[None]:
    name = TableName.parse(write.table_name)
    write.table_name = name.sql
    catalog.find(name)
    yield
    catalog.adopt(name)
    correct_table(catalog, name)


@contextmanager
def _by_path(catalog: EmbeddedCatalog, write: Any) -> Iterator[None]:
    local = local_path(write.path) if write.source == "delta" else None
    if local:
        write.path = catalog.paths.for_sail(write.path, create=True)
    yield
    if local and not Path(local).resolve().is_relative_to(catalog.scratch.folder.resolve()):
        correct_last_commit(local)
