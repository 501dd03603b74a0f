"""The symbolic frame. Each method checks names and types at once, and records a relation."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

from etlantic.diagnostics import Code, caller_location, quoted
from etlantic.schema import INTEGERS, Schema
from etlantic.transform import functions as F
from etlantic.transform import hoisting, joins, relations, scope, signatures, types
from etlantic.transform.column import (
    ColumnExpr,
    as_expr,
    call,
    flat,
    misuse,
    named,
    no_such_call,
    text,
    whole,
)
from etlantic.transform.expr import Expr
from etlantic.transform.relations import Hoisting, Relation, fresh_names
from etlantic.transform.scope import Field, Fields
from etlantic.transform.signatures import AGGREGATES, refusal

Columns = ColumnExpr | str | Sequence[ColumnExpr | str]

_ACTION = "is an action: it needs data, and a portable definition only builds a plan"
_PHYSICAL = "is physical: it tells one engine how to work, and has no portable meaning"
_PYTHON = "runs a Python function, which no engine can compile"
_REFUSED = {
    **dict.fromkeys(("count", "collect", "show", "first", "head", "take", "tail"), _ACTION),
    **dict.fromkeys(("write", "writeTo", "toPandas", "toArrow", "isEmpty", "rdd"), _ACTION),
    **dict.fromkeys(("repartition", "coalesce", "cache", "persist", "hint"), _PHYSICAL),
    **dict.fromkeys(("foreach", "mapInPandas", "mapInArrow", "map", "apply"), _PYTHON),
    "selectExpr": "takes SQL strings, which each engine reads in its own way",
}


class FrameExpr:
    """A frame of a portable definition, spelled as in PySpark."""

    def __init__(self, relation: Relation, fields: Fields | None = None) -> None:
        if fields is None:
            fields = [Field(name, name, type_) for name, type_ in relation.schema.items()]
        self._origin = object()
        self._relation = relation
        self._fields = [replace(f, origins=f.origins | {self._origin}) for f in fields]

    @property
    def columns(self) -> list[str]:
        return [field.name for field in self._fields]

    @property
    def dtypes(self) -> list[tuple[str, str]]:
        return [(field.name, field.type) for field in self._fields]

    def __getitem__(self, name: str) -> ColumnExpr:
        """This frame's column, even after a join with a frame that has one of the same name."""
        self._find(name)
        return call("ref", value=(name, self._origin))

    def alias(self, name: str) -> FrameExpr:
        aliases = frozenset({text(name, "An alias")})
        return FrameExpr(self._relation, [replace(f, aliases=aliases) for f in self._fields])

    def select(self, *cols: Columns) -> FrameExpr:
        nodes = self._expand(cols)
        if any(map(_aggregates, nodes)):
            return self.agg(*map(ColumnExpr, nodes))
        return self._project([(_output_name(node, self._fields), node) for node in nodes])

    def filter(self, condition: ColumnExpr) -> FrameExpr:
        """Keeps the rows where the condition is true, and not those where it is null."""
        if isinstance(condition, str):
            F.expr(condition)
        resolved = scope.condition(as_expr(condition), self._fields, "filter()")
        return FrameExpr(relations.Filter(self._relation, resolved), self._fields)

    where = filter

    def withColumn(self, colName: str, col: ColumnExpr) -> FrameExpr:
        return self._assign({text(colName, "A column's name"): _assigned(col)})

    def withColumns(
        self, colsMap: Mapping[str, ColumnExpr] | None = None, /, **cols: ColumnExpr
    ) -> FrameExpr:
        """In order: each expression sees the columns assigned before it."""
        frame = self
        together: dict[str, Expr] = {}  # A projection for each would cost the square of the width.
        for name, value in {**(colsMap or {}), **cols}.items():
            node = _assigned(value)
            if together and _may_read(node, together):
                frame, together = frame._assign(together), {}
            together[text(name, "A column's name")] = node
        return frame._assign(together) if together else frame

    def drop(self, *cols: Columns, missing: str = "error") -> FrameExpr:
        """An absent column is an error, unless `missing` is "ignore"."""
        dropped: set[Field] = set()
        for node in map(_reference, flat(cols)):
            found = scope.matching(node, self._fields)
            dropped.update(
                found if found or missing == "ignore" else [scope.find(node, self._fields)]
            )
        return self._project([(f.name, f) for f in self._fields if f not in dropped])

    def withColumnRenamed(self, existing: str, new: str) -> FrameExpr:
        return self.withColumnsRenamed({existing: new})

    def withColumnsRenamed(self, colsMap: Mapping[str, str]) -> FrameExpr:
        """All at once, so two names can be swapped."""
        names = {self._find(old): text(new, "A column's name") for old, new in colsMap.items()}
        return self._project([(names.get(f, f.name), f) for f in self._fields])

    def fillna(self, value: object, subset: str | Sequence[str] | None = None) -> FrameExpr:
        """A value for the nulls of the columns whose type takes it, or a value by column."""
        if not isinstance(value, Mapping):
            type_ = as_expr(value).type
            fitting = (f for f in self._subset(subset) if types.common([type_, f.type]))
            value = {field.name: value for field in fitting}
        filled = {}
        for name, fill in value.items():
            column, type_ = F.coalesce(name, F.lit(fill)), self._find(name).type
            filled[name] = column.cast(type_) if types.parse(type_) else column
        return self.withColumns(filled)

    def dropna(self, how: str = "any", *, subset: str | Sequence[str] | None = None) -> FrameExpr:
        if how not in ("any", "all"):
            raise misuse(f"`how` is 'any' or 'all', not {how!r}.")
        kept = F.lit(how == "any")
        for field in self._subset(subset):
            kept = call("and" if how == "any" else "or", kept, ColumnExpr(field.value).isNotNull())
        return self.filter(kept)

    def distinct(self) -> FrameExpr:
        return self.dropDuplicates()

    def dropDuplicates(self, *subset: Columns | None, keep: str = "first") -> FrameExpr:
        """After orderBy(), keeps the "first" or "last" row of each key; otherwise, any one."""
        if keep not in ("first", "last"):
            raise misuse(f"`keep` is 'first' or 'last', not {keep!r}.")
        fields = self._subset([name for name in flat(subset) if name is not None] or None)
        for field in fields:
            value = replace(field.value, location=caller_location())
            signatures.expect(value, signatures.PLAIN, "Finding duplicates")
        keys = tuple(dict.fromkeys(field.column for field in fields))
        relation = relations.Deduplicate(self._relation, keys, keep == "last")
        return FrameExpr(relation, self._fields)

    drop_duplicates = dropDuplicates

    def orderBy(self, *cols: Columns, ascending: bool | Sequence[bool] = True) -> FrameExpr:
        """Nulls come first in ascending order and last in descending, unless the key says."""
        keys = [named(key) for key in flat(cols)]
        rising = [ascending] * len(keys) if isinstance(ascending, int) else list(ascending)
        if not keys or len(rising) != len(keys):
            raise misuse("orderBy() needs at least one key, and as many directions as keys.")
        nodes = [as_expr(key if up else key.desc()) for key, up in zip(keys, rising, strict=True)]
        hoist = Hoisting(self._relation, fresh_names(self._relation.schema))
        order = hoisting.sort_keys(nodes, self._fields, hoist)
        relation = relations.pick(relations.Sort(hoist.relation, order), self._relation.schema)
        return FrameExpr(relation, self._fields)

    sort = orderBy

    def limit(self, num: int | ColumnExpr, offset: int = 0) -> FrameExpr:
        """After orderBy(), the first rows; otherwise, any."""
        count = as_expr(num)
        if count.op != "param" or count.type not in INTEGERS:
            whole(num, "The limit", least=0)
        skipped = whole(offset, "The offset", least=0)
        relation = relations.Limit(self._relation, count, skipped)
        return FrameExpr(relation, self._fields)

    def join(
        self,
        other: FrameExpr,
        on: Columns | None = None,
        how: str = "inner",
        *,
        null_safe: bool = False,
        collision_policy: str = "fail",
    ) -> FrameExpr:
        """Null keys match only if `null_safe`. A key that is given by name appears once."""
        right = _frame(other, "join")
        sides = (self._relation, self._fields), (right._relation, right._fields)
        return FrameExpr(*joins.join(*sides, on, how, null_safe, collision_policy))

    def crossJoin(self, other: FrameExpr) -> FrameExpr:
        return self.join(other, how="cross")

    def groupBy(self, *cols: Columns) -> GroupedFrame:
        return GroupedFrame(self, self._expand(cols))

    groupby = groupBy

    def agg(self, *exprs: ColumnExpr | Mapping[str, str]) -> FrameExpr:
        """One row, even from none."""
        return self.groupBy().agg(*exprs)

    def union(self, other: FrameExpr) -> FrameExpr:
        """By position, keeping duplicates."""
        sides = finished(self), finished(_frame(other, "union"))
        return FrameExpr(joins.union(*sides, by_name=False, allow_missing=False))

    unionAll = union

    def unionByName(self, other: FrameExpr, allowMissingColumns: bool = False) -> FrameExpr:
        sides = finished(self), finished(_frame(other, "unionByName"))
        return FrameExpr(joins.union(*sides, by_name=True, allow_missing=allowMissingColumns))

    def transform(self, func: Any, *args: object, **kwargs: object) -> FrameExpr:
        """Calls `func(frame)` now, to build more of the plan."""
        return _frame(func(self, *args, **kwargs), "transform")

    def __bool__(self) -> NoReturn:
        raise misuse("A portable frame holds no data, so it has no truth value, length or rows.")

    __len__ = __iter__ = __bool__

    def __repr__(self) -> str:
        return f"FrameExpr[{', '.join(f'{name}: {type_}' for name, type_ in self.dtypes)}]"

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            known = [] if name.startswith("_") else self.columns
            if name in known:
                return self[name]
            if name in _REFUSED:
                raise no_such_call(f"{name}() {_REFUSED[name]}.", name, ())
            message = f"A portable frame has no column or method '{name}'."
            raise no_such_call(message, name, [*known, *dir(FrameExpr)])

    def _find(self, name: object) -> Field:
        return scope.find(_reference(name), self._fields)

    def _subset(self, names: str | Sequence[str] | None) -> list[Field]:
        return self._fields if names is None else [self._find(name) for name in flat([names])]

    def _expand(self, cols: Iterable[object]) -> list[Expr]:
        """Each column, with `*` and `alias.*` spelled out."""
        found = []
        for node in (as_expr(named(column)) for column in flat(cols)):
            alias, _, star = node.value[0].rpartition(".") if node.op == "ref" else ("", "", "")
            among = self._fields if star == "*" else ()
            fields = [f for f in among if not alias or alias in f.aliases]
            found += [replace(f.value, location=node.location) for f in fields] or [node]
        return found

    def _assign(self, values: Mapping[str, Expr]) -> FrameExpr:
        present = set(self.columns)
        added = [(name, value) for name, value in values.items() if name not in present]
        return self._project([*((f.name, values.get(f.name, f)) for f in self._fields), *added])

    def _project(self, entries: Sequence[tuple[str, Expr | Field]]) -> FrameExpr:
        names = fresh_names(self._relation.schema, (name for name, _ in entries))
        windows = hoisting.Windows(self._fields, names)
        by_column = {field.column: field for field in self._fields}
        columns: dict[str, Expr] = {}
        fields: dict[str, list[Field]] = {}
        for name, node in entries:
            is_field = isinstance(node, Field)
            value = (
                node.value
                if isinstance(node, Field)
                else scope.resolve(node, self._fields, windows)
            )
            source = by_column.get(value.value) if value.op == "col" else None
            same = source if source and source.name == name else Field(name, name, value.type)
            rivals = fields.setdefault(name.casefold(), [])
            if rivals and not (is_field and same is source and rivals[0].origins):
                raise _duplicate(name)
            rivals.append(replace(same, column=next(names) if rivals else name))
            columns[rivals[-1].column] = value
        if not columns:
            raise misuse("A frame needs at least one column.")
        position = {column: index for index, column in enumerate(columns)}
        ordered = sorted(flat(fields.values()), key=lambda field: position[field.column])
        return FrameExpr(relations.project(windows.over(self._relation), columns), ordered)


class GroupedFrame:
    """Null is a key like any other."""

    def __init__(self, frame: FrameExpr, keys: Sequence[Expr]) -> None:
        self._frame = frame
        self._keys = keys

    def agg(self, *exprs: ColumnExpr | Mapping[str, str]) -> FrameExpr:
        fields, source = self._frame._fields, self._frame._relation
        nodes = [as_expr(column) for given in flat(exprs) for column in _measures(given)]
        if not nodes:
            raise misuse("agg() needs at least one aggregate.", "For the keys, use distinct().")
        names = fresh_names(source.schema)
        hoist = Hoisting(source, names)
        by_column = {field.column: field for field in fields}
        keys = []
        for node in self._keys:
            column = hoisting.key_column(node, fields, hoist, "Grouping")
            known = by_column.get(column) or Field("", column, hoist.relation.schema[column])
            keys.append(replace(known, name=_output_name(node, fields)))
        measures: dict[str, Expr] = {}

        def measure(node: Expr) -> Expr:
            if node.op not in AGGREGATES:
                raise scope.misplaced(node)
            measures[name := next(names)] = hoisting.function(node, fields)
            return Expr("col", value=name, type=measures[name].type)

        visible = [*keys, *(f for f in fields if all(f.name != key.name for key in keys))]
        results = [(_output_name(n, fields), scope.resolve(n, visible, measure)) for n in nodes]
        columns = tuple(dict.fromkeys(key.column for key in keys))
        for node, (_, value) in zip(nodes, results, strict=True):
            if loose := sorted(relations.columns_read([value]) - {*columns, *measures}):
                message = f"'{by_column[loose[0]].name}' is neither a key nor inside an aggregate."
                raise refusal(node, Code.UNKNOWN_COLUMN, message)
        if not measures:
            raise misuse("agg() needs at least one aggregate, such as F.sum().")
        grouped = FrameExpr(relations.Aggregate(hoist.relation, columns, measures), keys)
        return grouped._project([*((key.name, key.value) for key in keys), *results])

    def count(self) -> FrameExpr:
        return self.agg(F.count().alias("count"))

    def sum(self, *cols: str) -> FrameExpr:
        return self.agg(*map(F.sum, cols))

    def avg(self, *cols: str) -> FrameExpr:
        return self.agg(*map(F.avg, cols))

    def min(self, *cols: str) -> FrameExpr:
        return self.agg(*map(F.min, cols))

    def max(self, *cols: str) -> FrameExpr:
        return self.agg(*map(F.max, cols))

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            raise no_such_call(f"A grouped frame has no portable '{name}'.", name, dir(type(self)))


def scan(port: str, schema: Schema) -> FrameExpr:
    """A symbolic input with these columns."""
    if len({name.casefold() for name in schema}) < len(schema):
        message = f"'{port}' has columns that differ only in letter case: {quoted(schema)}."
        raise misuse(message, code=Code.AMBIGUOUS_COLUMN)
    return FrameExpr(relations.Scan(port, dict(schema)))


def finished(frame: FrameExpr, only: Iterable[str] | None = None) -> Relation:
    """The frame's relation, each column under the name that the user knows."""
    names = frame.columns if only is None else only
    columns = {name: frame._find(name).value for name in names}
    if len({name.casefold() for name in columns}) < len(columns):
        raise _duplicate(max(columns, key=lambda n: sum(n.lower() == m.lower() for m in columns)))
    return relations.project(frame._relation, columns)


def _frame(value: object, method: str) -> FrameExpr:
    if not isinstance(value, FrameExpr):
        message = f"{method}() needs a portable frame, not a {type(value).__name__}."
        raise misuse(message, "Declare the data as an Input of the transformation.")
    return value


def _reference(name: object) -> Expr:
    node = as_expr(named(name))
    if node.op != "ref":
        raise misuse("A column's name is needed here, not an expression.")
    return node


def _measures(given: object) -> list[object]:
    if isinstance(given, Mapping):
        return [getattr(F, function)(name) for name, function in given.items()]
    return [named(given)]


def _duplicate(name: str) -> Exception:
    message = f"Two columns would be called '{name}'; letter case does not tell names apart."
    return misuse(message, "Give one another name with alias().", Code.AMBIGUOUS_COLUMN)


def _aggregates(node: Expr) -> bool:
    pending = [node]
    while pending:
        if (part := pending.pop()).op in AGGREGATES:
            return True
        pending += () if part.op == "over" else part.args
    return False


def _assigned(value: ColumnExpr) -> Expr:
    if isinstance(value, str):
        raise misuse(f"withColumn() needs a column, not {value!r}.", "Use F.col() or F.lit().")
    return as_expr(value)


def _may_read(node: Expr, names: Container[str]) -> bool:
    for part in node.walk():
        if part.op in ("over", "col"):  # Their columns are not spelled as references.
            return True
        if part.op == "ref":
            spelled = part.value[0]
            forms = (spelled, spelled[1:-1], spelled.partition(".")[2].strip("`"))
            if any(form in names for form in forms):
                return True
    return False


def _output_name(node: Expr, fields: Fields) -> str:
    if node.op in ("alias", "field", "param"):
        return str(node.value)
    if node.op == "col":
        return next(field.name for field in fields if field.column == node.value)
    if node.op == "ref":
        found = scope.matching(node, fields)
        return found[0].name if found else str(node.value[0].rpartition(".")[2])
    if node.op in ("to_type", "to_type_or_null"):
        return _output_name(node.args[0], fields)
    if node.op in AGGREGATES and all(argument.op == "ref" for argument in node.args):
        inner = _output_name(node.args[0], fields) if node.args else "1"
        return f"{node.op.removesuffix('_values')}({inner})"
    message = "This column needs a name, since each engine would make up a different one."
    raise refusal(node, Code.NOT_PORTABLE, message, "Add .alias('name').")
