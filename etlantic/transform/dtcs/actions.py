"""Read DTCS actions as the frame methods that a user could have called."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from etlantic.transform import functions as F
from etlantic.transform import relations as rel
from etlantic.transform.column import ColumnExpr, call
from etlantic.transform.dtcs import names
from etlantic.transform.dtcs.expressions import Expressions, outside
from etlantic.transform.frame import FrameExpr
from etlantic.transform.window import Window

_FUNCTIONS = {theirs: ours for ours, theirs in names.FUNCTIONS.items()} | {"avg": "avg"}
_COLLISIONS = {
    "error": "fail",
    "preferLeft": "prefer_left",
    "preferRight": "prefer_right",
    "suffix": "suffix",
}
_Entry = Mapping[str, Any]


class Action:
    """One action, with the frame that it targets."""

    def __init__(
        self, name: str, frames: Mapping[str, FrameExpr], parameters: Mapping[str, ColumnExpr]
    ) -> None:
        self._frames = frames
        self._parameters = parameters
        self._name = name.removeprefix("dtcs:")
        if self._name not in _OPTIONS:
            raise outside(name)

    def apply(self, frame: FrameExpr, given: _Entry) -> FrameExpr:
        _only(given, _OPTIONS[self._name], f"dtcs:{self._name}")
        method: Callable[..., FrameExpr] = getattr(self, f"_{self._name}")
        return method(frame, given)

    def _read(self, node: object, *frames: FrameExpr) -> ColumnExpr:
        fields = [field for frame in frames for field in frame._fields]
        return Expressions(fields, self._parameters)(node)

    def _column(self, frame: FrameExpr, entry: str | _Entry) -> ColumnExpr:
        if isinstance(entry, str):
            return F.col(entry)
        return F.col(entry["field"]) if "field" in entry else self._read(entry["expr"], frame)

    def _named(self, frame: FrameExpr, entry: str | _Entry) -> ColumnExpr:
        column = self._column(frame, entry)
        return column if isinstance(entry, str) or "as" not in entry else column.alias(entry["as"])

    def _key(self, frame: FrameExpr, entry: _Entry) -> ColumnExpr:
        _only(entry, "field expr descending nulls", "a sort key")
        first = {"first": True, "last": False}[entry.get("nulls", "last")]
        return call(
            "sort_key", self._column(frame, entry), value=(bool(entry.get("descending")), first)
        )

    def _function(self, frame: FrameExpr, entry: _Entry) -> ColumnExpr:
        name = (entry.get("function") or entry["op"]).removeprefix("dtcs:")
        if name not in _FUNCTIONS or (entry.get("distinct") and name != "count"):
            raise outside(f"dtcs:{name}{' of distinct values' if entry.get('distinct') else ''}")
        _only(entry, "as function op field expr distinct offset default", f"dtcs:{name}")
        args = [self._column(frame, entry)] if "field" in entry or "expr" in entry else []
        if name in ("lag", "lead"):
            default = entry.get("default")
            default = self._read(default, frame) if isinstance(default, Mapping) else default
            return {"lag": F.lag, "lead": F.lead}[name](args[0], entry.get("offset", 1), default)
        if name == "count" and not args:
            return F.count()
        return call("count_distinct" if entry.get("distinct") else _FUNCTIONS[name], *args)

    def _project(self, frame: FrameExpr, given: _Entry) -> FrameExpr:
        return frame.select([self._named(frame, entry) for entry in given["fields"]])

    def _filter(self, frame: FrameExpr, given: _Entry) -> FrameExpr:
        return frame.filter(self._read(given["predicate"], frame))

    def _with_fields(self, frame: FrameExpr, given: _Entry) -> FrameExpr:
        for entry in given["assignments"]:
            frame = frame.withColumn(entry["as"], self._column(frame, entry))
        return frame

    def _drop_fields(self, frame: FrameExpr, given: _Entry) -> FrameExpr:
        return frame.drop(given["fields"], missing=given.get("missingPolicy", "error"))

    def _rename_fields(self, frame: FrameExpr, given: _Entry) -> FrameExpr:
        return frame.withColumnsRenamed(given["mapping"])

    def _distinct(self, frame: FrameExpr, given: _Entry) -> FrameExpr:
        return frame.dropDuplicates(given.get("fields"))

    def _deduplicate(self, frame: FrameExpr, given: _Entry) -> FrameExpr:
        return frame.dropDuplicates(given["keys"], keep=given["retain"])

    def _sort(self, frame: FrameExpr, given: _Entry) -> FrameExpr:
        return frame.orderBy([self._key(frame, entry) for entry in given["keys"]])

    def _limit(self, frame: FrameExpr, given: _Entry) -> FrameExpr:
        count = given["count"]
        count = self._read(count, frame) if isinstance(count, Mapping) else count
        return frame.limit(count, given.get("offset", 0))

    def _join(self, frame: FrameExpr, given: _Entry) -> FrameExpr:
        right = self._frames[given["right"]]
        on: list[ColumnExpr | str] = []
        if key := given.get("leftKey"):
            other = given.get("rightKey", key)
            on.append(key if key == other else frame[key] == right[other])
        if "predicate" in given:
            on.append(self._read(given["predicate"], frame, right))
        return frame.join(
            right,
            on,
            given.get("type", "inner"),
            null_safe=bool(given.get("nullSafe")),
            collision_policy=_COLLISIONS[given.get("collisionPolicy", "preferLeft")],
        )

    def _aggregate(self, frame: FrameExpr, given: _Entry) -> FrameExpr:
        if "filter" in given:
            frame = frame.filter(self._read(given["filter"], frame))
        keys = [self._named(frame, entry) for entry in given.get("groupBy", ())]
        measures = [
            self._function(frame, entry).alias(entry["as"]) for entry in given["aggregates"]
        ]
        return frame.groupBy(keys).agg(*measures)

    _group = _aggregate

    def _union(self, frame: FrameExpr, given: _Entry) -> FrameExpr:
        other = self._frames[given["other"]]
        fills = {"error": False, "nullFill": True}[given.get("missingColumnPolicy", "error")]
        by_name = {"positional": False, "byName": True}[given.get("mode", "positional")]
        frame = frame.unionByName(other, fills) if by_name else frame.union(other)
        distinct = {"keep": False, "distinct": True}[given.get("duplicatePolicy", "keep")]
        return frame.distinct() if distinct else frame

    def _window(self, frame: FrameExpr, given: _Entry) -> FrameExpr:
        window = Window.partitionBy(given.get("partitionBy", []))
        window = window.orderBy([self._key(frame, entry) for entry in given.get("orderBy", ())])
        if bounds := given.get("frame"):
            between = {"rows": window.rowsBetween, "range": window.rangeBetween}[bounds["type"]]
            window = between(_bound(bounds["start"]), _bound(bounds["end"]))
        added = {
            entry["as"]: self._function(frame, entry).over(window).alias(entry["as"])
            for entry in given["functions"]
        }
        columns = {**{name: frame[name] for name in frame.columns}, **added}
        result = frame.select(list(columns.values()))
        return FrameExpr(_named_directly(result._relation), result._fields)


def _named_directly(top: rel.Relation) -> rel.Relation:
    """Fold a renaming of window functions into their window, to write it as it was read."""
    if not (isinstance(top, rel.Project) and isinstance(window := top.input, rel.Windowed)):
        return top
    renamed = {name: value for name, value in top.columns.items() if not rel.is_kept((name, value))}
    if list(top.columns) != [*window.input.schema, *renamed] or not all(
        value.op == "col" and value.value in window.functions for value in renamed.values()
    ):
        return top
    return replace(window, functions={n: window.functions[v.value] for n, v in renamed.items()})


def _bound(given: str | Mapping[str, int]) -> int:
    if isinstance(given, Mapping):
        return -given["preceding"] if "preceding" in given else given["following"]
    return {
        "unboundedPreceding": Window.unboundedPreceding,
        "currentRow": Window.currentRow,
        "unboundedFollowing": Window.unboundedFollowing,
    }[given]


def _only(given: _Entry, known: str, where: str) -> None:
    """An option that we ignored could change the answer."""
    if unknown := sorted(set(given) - set(known.split())):
        raise outside(f"the option '{unknown[0]}' of {where}")


_OPTIONS = {
    "project": "fields",
    "filter": "predicate",
    "with_fields": "assignments",
    "drop_fields": "fields missingPolicy",
    "rename_fields": "mapping",
    "distinct": "fields",
    "deduplicate": "keys retain",
    "sort": "keys",
    "limit": "count offset",
    "join": "right type leftKey rightKey predicate nullSafe collisionPolicy",
    "aggregate": "groupBy aggregates filter",
    "group": "groupBy aggregates filter",
    "union": "other mode missingColumnPolicy duplicatePolicy",
    "window": "partitionBy orderBy frame functions",
}
