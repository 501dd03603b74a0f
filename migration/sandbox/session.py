"""Send each of PySpark's ways to write to the shadows, or block it."""

from __future__ import annotations

import re
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from delta_plugin import CatalogTable, DeltaTable, TableName, catalog_of
from etlantic import DiagnosticError
from migration import statements
from migration.statements import Effect, Name, Statement

if TYPE_CHECKING:
    from migration.sandbox.sandbox import Sandbox

Original = Callable[..., Any]

_SETTERS = ("mode", "partitionBy", "bucketBy", "sortBy", "clusterBy")
_FORMATS = ("delta", "parquet", "orc", "json", "csv", "text", "avro")
_PLACES = ("path", "location")
_TABLE_QUESTIONS = (
    "tableExists",
    "listColumns",
    "getTable",
    "refreshTable",
    "cacheTable",
    "uncacheTable",
    "isCached",
)


class SessionGuard:
    def __init__(self, sandbox: Sandbox) -> None:
        self._box = sandbox
        self._spark = sandbox.spark
        self._shadows = sandbox.shadows
        self._wrap = sandbox.patches.wrap

    def install(self) -> None:
        spark, frame = self._spark, self._spark.range(0)
        self._wrap(type(spark), "sql", self._sql)
        self._wrap(type(spark), "at", lambda *args: spark)  # Behind `embedded_session`.
        self._wrap(type(spark), "table", lambda _, session, tableName: self._table(tableName))
        self._wrap(type(spark), "readStream", self._refusing("reads a stream"))
        self._wrap(type(spark.conf), "set", self._set_conf)
        self._guard_reader(type(spark.read))
        self._guard_writers(frame)
        self._guard_catalog(type(spark.catalog))
        self._guard_own_catalog(type(catalog_of(spark)))
        if find_spec("delta"):
            self._guard_delta_tables()

    def _guard_reader(self, reader: type) -> None:
        self._wrap(reader, "table", self._read_table)
        for name in ("option", "options"):
            self._wrap(reader, name, self._read_option)
        for name in ("load", "jdbc", "xml", *_FORMATS):
            self._wrap(reader, name, self._read_path)

    def _guard_writers(self, frame: Any) -> None:
        first, second = type(frame.write), type(frame.writeTo("t"))
        known: dict[str, Callable[..., Any]] = {
            "saveAsTable": self._save_as_table,
            "insertInto": self._insert_into,
            "option": _option,
            "options": _options,
            "tableProperty": _option,
            "format": _format,
            "using": _format,
        }
        for name in dir(first):
            if not name.startswith("_") and name not in _SETTERS:
                self._wrap(first, name, known.get(name, self._save))
        for name, around in known.items():
            self._wrap(second, name, around)
        for name in ("writeTo", "mergeInto"):
            self._wrap(type(frame), name, self._insert_into)
        self._wrap(type(frame), "writeStream", self._refusing("writes a stream"))

    def _guard_catalog(self, catalog: type) -> None:
        for name in _TABLE_QUESTIONS:
            self._wrap(catalog, name, self._ask_about_table)
        for name in ("createTable", "createExternalTable", "recoverPartitions"):
            self._wrap(catalog, name, self._refusing(f"calls catalog.{name}"))
        for name in dir(catalog):
            if re.fullmatch("(create|drop|truncate|analyze)(Table|Database|View)", name):
                self._wrap(catalog, name, self._refusing(f"calls catalog.{name}"))
        for name in ("setCurrentDatabase", "listTables", "getDatabase"):
            self._wrap(catalog, name, self._ask_about_schema)
        self._wrap(catalog, "setCurrentCatalog", self._moving)
        self._wrap(catalog, "listDatabases", self._list_schemas)
        self._wrap(
            catalog,
            "databaseExists",
            lambda _, catalog, dbName: self._shadows.has_schema(TableName.parse(dbName)),
        )

    def _guard_own_catalog(self, catalog: type) -> None:
        """The embedded driver commits without Spark, so our own names are mapped at the source."""
        from delta_plugin.spark.catalog import SparkCatalog  # Needs PySpark, which is an extra.

        shadows = self._shadows

        def read(original: Original, own: Any, name: TableName, version: int | None = None) -> Any:
            place, pinned = shadows.to_read(name)
            return original(own, place, pinned if version is None else version)

        def mapped(to: Callable[[TableName], TableName]) -> Callable[..., Any]:
            return lambda original, own, name, *rest, **more: original(own, to(name), *rest, **more)

        def version(original: Original, table: Any, engine: Any) -> Any:
            place, pinned = shadows.to_read(table.name)
            return original(CatalogTable(place.sql), engine) if pinned is None else pinned

        def driver(original: Original, table: Any, engine: Any) -> Any:
            return original(CatalogTable(shadows.to_write(table.name).sql), engine)

        reading = mapped(lambda name: shadows.to_read(name, pin=False)[0])
        known: dict[str, Callable[..., Any]] = {
            "read": read,
            "exists": reading,
            "count": reading,
            "hold": mapped(shadows.schema_to_write),
            "create_schema": lambda _, own, name: shadows.create_schema(name),
        }
        # Any other method that takes a table is taken to write it.
        for name, method in list(vars(SparkCatalog).items()):
            if not name.startswith("_") and "TableName" in method.__annotations__.values():
                self._wrap(catalog, name, known.get(name, mapped(self._target)))
        self._wrap(CatalogTable, "version", version)
        self._wrap(CatalogTable, "_driver", driver)
        for name in ("_target", "_driver"):
            self._wrap(DeltaTable, name, self._refusing("opens a Delta table by its path"))

    def _guard_delta_tables(self) -> None:
        def for_name(original: Original, cls: type, sparkSession: Any, tableOrViewName: str) -> Any:
            return original(cls, sparkSession, self._to_write(tableOrViewName))

        table = import_module("delta.tables").DeltaTable
        self._wrap(table, "forName", for_name)
        for name in ("forPath", "convertToDelta", "create", "createIfNotExists", "replace"):
            self._wrap(table, name, self._refusing(f"calls DeltaTable.{name}"))
        for name in ("createOrReplace", "clone", "cloneAtVersion", "cloneAtTimestamp", "vacuum"):
            self._wrap(table, name, self._refusing(f"calls DeltaTable.{name}"))

    def _sql(self, original: Original, session: Any, sqlQuery: str, *args: Any, **more: Any) -> Any:
        statement = statements.parse(sqlQuery)
        text = self._contained(statement)
        if text is None:
            return session.range(0)
        result = original(session, text, *args, **more)
        if re.search(r"(?i)\b(USE|SET\s+CATALOG)\b", text):
            self._shadows.moved()
        return result

    def _contained(self, statement: Statement) -> str | None:
        """The statement to run in its place, if any."""
        shadows, effect = self._shadows, statement.effect
        changes = {name: new for name in statement.names if (new := self._source(name))}
        if effect is Effect.NONE:
            return statement.replacing(changes)
        target = statement.target and _parsed(statement.target.text)
        if not (statement.target and target):
            words = re.findall(r"[A-Za-z]+", statement.text)[:2]
            self._box.note_write(f"the statement {' '.join(words).upper()} ...", "blocked")
        elif effect is Effect.CREATES_SCHEMA:
            shadows.create_schema(target)
        elif effect is Effect.DROPS_SCHEMA:
            self._box.note_write(f"the schema {target}, to drop it", "redirected")
            shadows.drop_schema(target)
        elif effect is Effect.USES_SCHEMA:
            return statement.replacing({statement.target: shadows.schema_to_read(target).sql})
        else:
            return statement.replacing(changes | {statement.target: self._target(target).sql})
        return None

    def _source(self, found: Name) -> str | None:
        if (name := _parsed(found.text)) is None:
            return None
        place, version = self._shadows.to_read(name, pin=found.queried)
        if version is not None:
            return f"{found.text} VERSION AS OF {version}"
        return place.sql if place != name else None

    def _target(self, name: TableName) -> TableName:
        self._box.note_write(f"the table {self._shadows.label(name)}", "redirected")
        return self._shadows.to_write(name)

    def _to_write(self, text: str) -> str:
        name = _parsed(text) or self._box.refuse(f"writes to {text}, which is no table name")
        return _spelled(self._target(name))

    def _table(self, text: str) -> Any:
        reader = self._spark.read
        return self._read_table(type(reader).table, reader, text)

    def _read_table(self, original: Original, reader: Any, tableName: str) -> Any:
        if (name := _parsed(tableName)) is None:
            return original(reader, tableName)
        travels = vars(reader).get("_travels", False)
        place, version = self._shadows.to_read(name, pin=not travels)
        if version is not None:
            reader = reader.option("versionAsOf", version)
        return original(reader, tableName if place == name else _spelled(place))

    def _read_option(self, original: Original, reader: Any, *args: Any, **options: Any) -> Any:
        if re.search("(?i)AsOf|ChangeFeed", str([*args[:1], *options, options.get("key")])):
            reader._travels = True
        return original(reader, *args, **options)

    def _read_path(self, original: Original, reader: Any, *args: Any, **options: Any) -> Any:
        path = args[0] if args else options.get("path")
        if original.__name__ == "jdbc" or not isinstance(path, str | list):
            self._box.unpinned.add("a source outside the catalog")
        elif not self._box.files.is_scratch(path):
            self._box.unpinned.add(str(path))
        return original(reader, *args, **options)

    def _save_as_table(
        self,
        original: Original,
        writer: Any,
        name: str,
        format: Any = None,
        *rest: Any,
        **more: Any,
    ) -> Any:
        kept = {key: value for key, value in more.items() if key.lower() not in _PLACES}
        return original(writer, self._to_write(name), format and _stored_as(format), *rest, **kept)

    def _insert_into(self, original: Original, owner: Any, *args: Any, **more: Any) -> Any:
        name = args[0] if args else more.pop("tableName", None) or more.pop("table")
        return original(owner, self._to_write(name), *args[1:], **more)

    def _save(self, original: Original, writer: Any, *args: Any, **options: Any) -> Any:
        path = args[0] if args else options.get("path", vars(writer).get("_place"))
        plain = len(args) == 1 and "format" not in options and original.__name__ != "jdbc"
        if plain and self._box.files.is_scratch(path):
            return original(writer, *args, **options)
        outside = original.__name__ == "jdbc" or path is None
        self._box.note_write(
            "a store outside the catalog" if outside else f"the path {path}", "blocked"
        )
        return None

    def _ask_about_table(
        self, original: Original, catalog: Any, tableName: str, *args: Any, **more: Any
    ) -> Any:
        in_schema = original.__name__ in ("tableExists", "listColumns")
        if in_schema and (schema := args[0] if args else more.get("dbName")):
            tableName, args, more = f"{schema}.{tableName}", (), {}
        if name := _parsed(tableName):
            place, _ = self._shadows.to_read(name, pin=False)
            tableName = tableName if place == name else _spelled(place)
        return original(catalog, tableName, *args, **more)

    def _ask_about_schema(
        self, original: Original, catalog: Any, dbName: str | None = None, *args: Any, **more: Any
    ) -> Any:
        place = dbName and _spelled(self._shadows.schema_to_read(TableName.parse(dbName)))
        return self._moving(original, catalog, place, *args, **more)

    def _moving(self, original: Original, *args: Any, **keywords: Any) -> Any:
        result = original(*args, **keywords)
        if original.__name__.startswith("setCurrent"):
            self._shadows.moved()
        return result

    def _list_schemas(self, original: Original, catalog: Any, *args: Any, **more: Any) -> Any:
        listed = original(catalog, *args, **more)
        found = {each.name: each for each in listed if self._shadows.prefix not in each.name}
        for schema, exists in self._shadows.exists_by_script.items():
            if not exists:
                found.pop(schema.last, None)
            elif schema.last not in found and listed:
                found[schema.last] = listed[0]._replace(name=schema.last)
        return list(found.values())

    def _set_conf(self, original: Original, conf: Any, key: str, value: Any) -> Any:
        before = conf.get(key, None)
        if before is None:
            self._box.on_exit(conf.unset, key)
        else:
            self._box.on_exit(original, conf, key, before)
        return original(conf, key, value)

    def _refusing(self, action: str) -> Callable[..., Any]:
        return lambda *args, **keywords: self._box.refuse(action)


def _parsed(text: str) -> TableName | None:
    """None for a path, a placeholder or anything else that is no plain name."""
    try:
        return None if re.search(r"[{@]", text) else TableName.parse(text)
    except DiagnosticError:
        return None


def _spelled(name: TableName) -> str:
    return str(name) if re.fullmatch(r"[\w.]+", str(name), re.ASCII) else name.sql


def _option(original: Original, writer: Any, *args: Any, **keywords: Any) -> Any:
    key, value = (*args, *(keywords[k] for k in sorted(keywords)))
    if key.lower() not in _PLACES:
        return original(writer, key, value)
    writer._place = value
    return writer


def _options(original: Original, writer: Any, **options: Any) -> Any:
    writer._place = options.get("path", vars(writer).get("_place"))
    return original(writer, **{k: v for k, v in options.items() if k.lower() not in _PLACES})


def _format(original: Original, writer: Any, *args: str, **keywords: str) -> Any:
    (name,) = (*args, *keywords.values())
    return original(writer, _stored_as(name))


def _stored_as(name: str) -> str:
    """Other formats, such as JDBC, keep their rows outside the table's folder."""
    return name if name.lower() in _FORMATS else "delta"
