"""Recognise rows that a watermark cannot tell apart: those that tie with it, or have none."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from etlantic.runtime.increments.tracker import Rows
from etlantic.runtime.measures import measure
from etlantic.sdk import Engine, Seen
from etlantic.transform import expr
from etlantic.transform.expr import Expr, col

MAX_HASHES = 1000
HASH = "_etlantic_hash"


def observe(
    engine: Engine, rows: Rows, listed: Mapping[str, Expr], counted: Mapping[str, Expr]
) -> dict[str, Seen]:
    """Describe groups of rows; `listed` ones get their hashes, up to the limit.

    Usually the groups are tiny, and one bounded pass does it all.
    """
    question = tuple(
        tuple((name, _spelled(member)) for name, member in groups.items())
        for groups in (listed, counted)
    )
    if question not in rows.observed:
        rows.observed[question] = _observe(engine, rows, listed, counted)
    return rows.observed[question]


def _spelled(node: Expr) -> object:
    return node.op, repr(node.value), *map(_spelled, node.args)


def _observe(
    engine: Engine, rows: Rows, listed: Mapping[str, Expr], counted: Mapping[str, Expr]
) -> dict[str, Seen]:
    groups = {**listed, **counted}
    wanted = engine.filter(rows.frame, expr.any_of(groups.values()))
    hashed = engine.with_columns(wanted, {HASH: expr.row_hash(rows.schema)})

    def describe(
        cap: int | None, names: Mapping[str, Expr], frame: object
    ) -> dict[str, Seen] | None:
        measures = [
            {
                "count": expr.count_if(member),
                "digest": expr.digest(col(HASH).only_if(member)),
                "rejected": expr.count_if(member & ~rows.valid),
                **(
                    {"hashes": expr.collect(col(HASH).only_if(member))}
                    if cap and name in listed
                    else {}
                ),
            }
            for name, member in names.items()
        ]
        sample = engine.limit(frame, cap + 1) if cap else frame
        total, *values = measure(engine, sample, [{"rows": expr.count()}, *measures])
        if cap and total["rows"] > cap:
            return None
        return {name: _seen(**found) for name, found in zip(names, values, strict=True)}

    if (few := describe(MAX_HASHES * len(listed) or 1, groups, hashed)) is not None:
        return few
    found = describe(None, groups, hashed) or {}
    small = {name: listed[name] for name in listed if 0 < found[name].count <= MAX_HASHES}
    if small:
        frame = engine.filter(hashed, expr.any_of(small.values()))
        found |= describe(MAX_HASHES * len(small), small, frame) or {}
    return found


def _seen(count: int, digest: int | None, rejected: int, hashes: list[int] | None = None) -> Seen:
    if count > MAX_HASHES or (count and hashes is None):
        return Seen(count, digest or 0, rejected, None)
    return Seen(count, digest or 0, rejected, tuple(sorted(hashes or ())))


@dataclass(frozen=True)
class Comparison:
    """One group of rows now, against the same group at the last commit."""

    remembered: Seen
    """What the next record should hold."""
    unseen: int = 0
    known: tuple[int, ...] = ()
    """Hashes of rows already taken."""
    extra_copies: Mapping[int, list[int]] = field(default_factory=dict)
    """Known hashes that now have more copies, by the number of copies taken so far."""
    all_returned: bool = True
    decided: bool = True


def compare(
    before: Seen, now: Seen, returned: tuple[int, ...] | None, only_new: bool
) -> Comparison:
    """`returned` holds those of the present hashes that could be among the earlier ones.

    `only_new` says that the caller passes each row once, so absent rows have not changed.
    """
    if now.same_rows(before) or not before.count:
        return Comparison(now, now.count - before.count)
    if not now.count:
        return Comparison(before, all_returned=False)
    if before.hashes is None or returned is None:
        return Comparison(now, all_returned=False, decided=False)
    taken, present = Counter(before.hashes), Counter(returned)
    missing = taken - present
    unseen = now.count - (taken & present).total()
    if not unseen:
        return Comparison(before, all_returned=False)
    if missing and not only_new:
        return Comparison(now, all_returned=False, decided=False)
    extra_copies = defaultdict(list)
    for hash_, copies in taken.items():
        if present[hash_] > copies:
            extra_copies[copies].append(hash_)
    return Comparison(_with(now, missing), unseen, before.hashes, extra_copies, not missing)


def _with(seen: Seen, more: Counter[int]) -> Seen:
    extra = list(more.elements())
    digest = seen.digest + sum(hash_ >> expr.DIGEST_SHIFT for hash_ in extra)
    hashes = None if seen.hashes is None else [*seen.hashes, *extra]
    return _seen(seen.count + len(extra), digest, seen.rejected, hashes)
