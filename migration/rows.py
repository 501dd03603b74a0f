"""Compare two frames as multisets of rows, inside Spark. Only counts reach the driver."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from delta_plugin.names import quote
from etlantic.sdk import Code, fault

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

TOLERANCE = 1e-9
"""Floats match if they are this close, relative to the larger one or to 1."""

_FLOATS = ("float", "double")
_NESTED = ("array", "map", "struct", "variant")
_NO_FLOATS = "CAST(array() AS array<double>)"


@dataclass(frozen=True, kw_only=True)
class RowComparison:
    old_rows: int
    new_rows: int
    only_old: int = 0
    only_new: int = 0
    schema_changes: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    """Those whose values differ when each column is taken alone."""
    samples: tuple[str, ...] = ()
    """Unmatched rows, if they were asked for."""

    @property
    def rows(self) -> int:
        """How many rows differ. A changed row is on both sides, and counts once."""
        return max(self.only_old, self.only_new)

    @property
    def equal(self) -> bool:
        return not (self.rows or self.schema_changes)


def compare_rows(
    old: DataFrame,
    new: DataFrame,
    *,
    tolerance: float = TOLERANCE,
    ignore: Collection[str] = (),
    samples: int = 0,
) -> RowComparison:
    """Columns match by name. Of those in `ignore`, only which values are null is compared."""
    check_tolerance(tolerance)
    types = _shared(old, new)
    both = _stacked(old, new, types, ignore)
    kinds = {field.name: field.dataType for field in both.schema if field.name != "side"}
    before, after = _digests(both, [list(kinds)])
    facts: dict[str, Any] = {
        "old_rows": before[0],
        "new_rows": after[0],
        "schema_changes": tuple(schema_changes(old, new)),
    }
    if before == after:
        return RowComparison(**facts)
    labels = {f"c{i}": name for i, name in enumerate(types) if samples and name not in ignore}
    unmatched = _unmatched(both, kinds, tolerance, labels)
    only_old, only_new = unmatched.selectExpr(
        "coalesce(sum(greatest(surplus, 0)), 0) AS old",
        "coalesce(sum(greatest(-surplus, 0)), 0) AS new",
    ).collect()[0]
    if only_old or only_new:
        facts["columns"] = tuple(unequal_columns(old, new, ignore))
        if samples:
            shown = unmatched.orderBy("shown").limit(samples).collect()
            facts["samples"] = tuple(
                f"{'old' if row.surplus > 0 else 'new'}: {row.shown}" for row in shown
            )
    return RowComparison(only_old=int(only_old), only_new=int(only_new), **facts)


def check_tolerance(tolerance: float) -> None:
    if not 0 <= tolerance < 1:
        raise fault(Code.INVALID_ARGUMENT, f"The tolerance is {tolerance}; give 0 up to 1.")


def unequal_columns(old: DataFrame, new: DataFrame, ignore: Collection[str] = ()) -> list[str]:
    """The shared columns that do not hold exactly the same multiset of values."""
    types = _shared(old, new)
    both = _stacked(old, new, types, ignore)
    before, after = _digests(both, [[name] for name in both.columns if name != "side"])
    return [
        name
        for place, name in enumerate(types)
        if before[1 + 2 * place : 3 + 2 * place] != after[1 + 2 * place : 3 + 2 * place]
    ]


def schema_changes(old: DataFrame, new: DataFrame) -> list[str]:
    before, after = dict(old.dtypes), dict(new.dtypes)
    changes = [f"column '{name}' is gone" for name in before if name not in after]
    changes += [f"column '{name}' is new" for name in after if name not in before]
    shared = [name for name in before if name in after]
    changes += [
        f"column '{name}' was {before[name]} and is {after[name]}"
        for name in shared
        if before[name] != after[name]
    ]
    if shared != (order := [name for name in after if name in before]):
        changes.append(f"the column order was {', '.join(shared)} and is {', '.join(order)}")
    return changes


def _shared(old: DataFrame, new: DataFrame) -> dict[str, bool]:
    """The columns of both frames, and whether each kept its type."""
    after = dict(new.dtypes)
    return {name: kind == after[name] for name, kind in old.dtypes if name in after}


def _stacked(
    old: DataFrame, new: DataFrame, shared: dict[str, bool], ignore: Collection[str]
) -> DataFrame:
    def value(name: str) -> str:
        if name in ignore:
            return f"{quote(name)} IS NULL"
        return quote(name) if shared[name] else f"CAST({quote(name)} AS string)"

    values = [f"{value(name)} AS c{place}" for place, name in enumerate(shared)] or ["0 AS c0"]
    return old.selectExpr(*values, "1 AS side").union(new.selectExpr(*values, "-1 AS side"))


def _digests(both: DataFrame, groups: Sequence[Sequence[str]]) -> tuple[tuple[int, ...], ...]:
    """For each side: its row count, then two sums for each group, which ignore row order."""
    # xxhash64 skips nulls, so (1, null) would equal (null, 1). Sums of halves cannot overflow.
    parts = {
        f.name: f"{_comparable(f.name, f.dataType, True)}, {f.name} IS NULL" for f in both.schema
    }
    hashes = [
        f"xxhash64({', '.join(parts[name] for name in group)}) AS h{place}"
        for place, group in enumerate(groups)
    ]
    sums = [
        half
        for place in range(len(groups))
        for half in (f"sum(shiftright(h{place}, 32))", f"sum(h{place} & 4294967295)")
    ]
    totals = both.selectExpr("side", *hashes).groupBy("side").agg(*_named(["count(1)", *sums]))
    found = {row[0]: tuple(row[1:]) for row in totals.collect()}
    return tuple(found.get(side, (0,) * (1 + len(sums))) for side in (1, -1))


def _unmatched(
    both: DataFrame, kinds: dict[str, Any], tolerance: float, labels: dict[str, str]
) -> DataFrame:
    """Rows with a `surplus`, which is positive on the old side, and their text in `shown`."""
    from pyspark.sql import functions as F

    floats = [found for name, kind in kinds.items() if (found := _floats(name, kind))]
    loose = bool(tolerance and floats)
    keys = [f"k{place}" for place in range(len(kinds))]
    columns = [f"{_comparable(name, kinds[name], not loose)} AS k{name[1:]}" for name in kinds]
    columns += [f"concat({', '.join(floats)}) AS floats"] if loose else []
    rows = both.select("side", *map(F.expr, columns), _shown(labels).alias("shown"))
    counted = rows.groupBy(*keys, *(["floats"] if loose else [])).agg(
        F.sum("side").alias("surplus"), F.min("shown").alias("shown")
    )
    left = counted.where("surplus != 0")
    return _beyond_tolerance(left, keys, tolerance) if loose else left


def _beyond_tolerance(left: DataFrame, keys: list[str], tolerance: float) -> DataFrame:
    """Among rows that agree in all but floats, pair the sides in sorted order."""
    from pyspark.sql import functions as F

    copies = left.selectExpr(
        *keys,
        "floats",
        "shown",
        "surplus > 0 AS old",
        "explode(sequence(1L, CAST(abs(surplus) AS bigint))) AS copy",
    )
    # Sorting by coarse values first keeps noise in one column from scrambling the others.
    coarse = "transform(floats, x -> CAST(x AS float))"
    place = f"row_number() OVER (PARTITION BY {', '.join(keys)}, old ORDER BY coarse, floats)"
    numbered = copies.withColumn("coarse", F.expr(coarse)).withColumn("place", F.expr(place))
    sides = [f"max(IF({side}, {name}, NULL))" for name in ("floats", "shown") for side in _SIDES]
    pairs = numbered.groupBy(*keys, "place").agg(*_named(sides))
    far = f"p -> abs(p.a0 - p.a1) > {tolerance!r}D * greatest(abs(p.a0), abs(p.a1), 1D)"
    apart = pairs.where(f"a0 IS NULL OR a1 IS NULL OR exists(arrays_zip(a0, a1), {far})")
    old = apart.where("a0 IS NOT NULL").selectExpr("1 AS surplus", "a2 AS shown")
    return old.union(apart.where("a1 IS NOT NULL").selectExpr("-1 AS surplus", "a3 AS shown"))


_SIDES = ("old", "NOT old")


def _named(aggregates: Sequence[str]) -> list[Any]:
    from pyspark.sql import functions as F

    return [F.expr(text).alias(f"a{place}") for place, text in enumerate(aggregates)]


def _shown(labels: dict[str, str]) -> Any:
    from pyspark.sql import functions as F

    parts = [
        F.concat(F.lit(f"{label}="), F.coalesce(F.col(column).cast("string"), F.lit("null")))
        for column, label in labels.items()
    ]
    return F.concat_ws(", ", *parts) if parts else F.lit("")


def _comparable(value: str, kind: Any, with_floats: bool) -> str:
    """SQL for a plain value that is equal exactly when the values are."""
    name = kind.typeName()
    if name in _FLOATS:
        # Adding zero makes -0.0 into 0.0, and NaN has many bit patterns.
        finite = (
            f"CAST({value} AS double) + 0D" if with_floats else f"IF({value} IS NULL, NULL, 0D)"
        )
        odd = f"WHEN isnan({value}) THEN CAST('NaN' AS double) WHEN NOT {_finite(value)}"
        return f"(CASE {odd} THEN CAST({value} AS double) ELSE {finite} END)"
    if name == "void":
        return "0"
    return _text(value, kind, with_floats, 0) if name in _NESTED else value


def _text(value: str, kind: Any, with_floats: bool, depth: int) -> str:
    """A spelling that no two values share. A map's entries are sorted."""
    name, item = kind.typeName(), f"v{depth}"

    def inner(part: str, of: Any) -> str:
        return _text(part, of, with_floats, depth + 1)

    if name == "struct":
        fields = (inner(f"{value}.{quote(field.name)}", field.dataType) for field in kind)
        text = f"concat({', '.join(fields) or repr('')})"
    elif name == "array":
        text = f"array_join(transform({value}, {item} -> {inner(item, kind.elementType)}), '')"
    elif name == "map":
        key, held = inner(f"{item}.key", kind.keyType), inner(f"{item}.value", kind.valueType)
        entry = f"concat({key}, {held})"
        text = f"array_join(array_sort(transform(map_entries({value}), {item} -> {entry})), '')"
    elif name == "timestamp":
        text = f"CAST(unix_micros({value}) AS string)"
    elif name == "binary":
        text = f"hex({value})"
    else:
        plain = _comparable(value, kind, with_floats) if name in _FLOATS else value
        text = f"replace(replace(CAST({plain} AS string), '%', '%%'), ')', '%)')"
    return f"IF({value} IS NULL, '-', concat('(', {text}, ')'))"


def _floats(value: str, kind: Any, depth: int = 0) -> str | None:
    """SQL for an array of the finite floats within a value, or None if its type holds none."""
    name, item = kind.typeName(), f"v{depth}"
    if name in _FLOATS:
        return f"array(IF({_finite(value)}, CAST({value} AS double) + 0D, 0D))"
    if name == "struct":
        parts = [_floats(f"{value}.{quote(f.name)}", f.dataType, depth) for f in kind]
        return f"concat({', '.join(filter(None, parts))})" if any(parts) else None
    if name == "array" and (inner := _floats(item, kind.elementType, depth + 1)):
        return f"coalesce(flatten(transform({value}, {item} -> {inner})), {_NO_FLOATS})"
    if name == "map":
        key = _floats(f"{item}.key", kind.keyType, depth + 1)
        if parts := [p for p in (key, _floats(f"{item}.value", kind.valueType, depth + 1)) if p]:
            order = _text(f"{item}.key", kind.keyType, False, depth + 1)
            entry = f"named_struct('k', {order}, 'f', concat({', '.join(map(str, parts))}))"
            entries = f"array_sort(transform(map_entries({value}), {item} -> {entry}))"
            return f"coalesce(flatten(transform({entries}, {item} -> {item}.f)), {_NO_FLOATS})"
    return None


def _finite(value: str) -> str:
    return f"(NOT isnan({value}) AND abs({value}) < CAST('Infinity' AS double))"
