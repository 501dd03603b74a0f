"""What changed between two versions, and whom that breaks."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Flag, auto
from pathlib import Path
from typing import Any

from etlantic.diagnostics import Code, fault
from etlantic.documents.bundle import Bundle
from etlantic.documents.odcs_reader import load_contracts
from etlantic.documents.outline import outline_of
from etlantic.documents.text import Part, read
from etlantic.documents.writing import TRANSFORM, Writer
from etlantic.graph import Column, Contract, contract_of

_DECIDING = ("asset", "write", "incremental", "quality", "gate")
"""Settings that decide where rows are, or which of them are accepted."""
_OTHER_BOUND = {"ge": "gt", "gt": "ge", "le": "lt", "lt": "le"}


class Side(Flag):
    NOBODY = 0
    WRITERS = auto()
    """Data that was accepted may now be refused."""
    READERS = auto()
    """Something that was promised is not any more."""
    BOTH = WRITERS | READERS


@dataclass(frozen=True)
class Change:
    subject: str
    what: str
    breaking: bool

    def __str__(self) -> str:
        return f"{'breaking' if self.breaking else 'safe'}: {self.subject}: {self.what}"


def diff(old: Any, new: Any) -> list[Change]:
    """Each version is a pipeline, a contract or a path. Breaking changes come first."""
    before, after = _version(old), _version(new)
    if isinstance(before, Bundle) and isinstance(after, Bundle):
        changes = _pipelines(before, after)
    elif isinstance(before, dict) and isinstance(after, dict):
        changes = _contract_sets(before, after)
    else:
        raise fault(Code.INVALID_ARGUMENT, "A pipeline cannot be compared with a data contract.")
    return sorted(changes, key=lambda change: not change.breaking)


def _version(given: Any) -> Bundle | dict[str, Contract]:
    if contract := contract_of(given):
        return {contract.name: contract}
    if not isinstance(given, str | os.PathLike):
        return Bundle.of(Writer(outline_of(given)))
    is_pipeline = Path(given).is_dir() or read(given)["dpcsVersion"]
    return Bundle.at(given) if is_pipeline else load_contracts(given)


def _pairs(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    return ((name, old.get(name), new.get(name)) for name in {**old, **new})


def _contract_sets(old: dict[str, Contract], new: dict[str, Contract]) -> Iterator[Change]:
    if len(old) == len(new) == 1:
        old = dict(zip(new, old.values(), strict=True))
    for name, before, after in _pairs(old, new):
        if before and after:
            yield from _contracts(name, before, after, Side.BOTH)
        else:
            yield Change(name, "removed" if before else "added", breaking=bool(before))


def _contracts(
    subject: str, old: Contract | None, new: Contract | None, side: Side
) -> Iterator[Change]:
    if old and new:
        found = [each for pair in _pairs(old.by_name, new.by_name) for each in _column(*pair, side)]
        if old.extra != new.extra:
            hurt = {"forbid": Side.WRITERS}.get(new.extra, Side.NOBODY)
            hurt |= Side.READERS if old.extra == "allow" else Side.NOBODY
            found.append((f"undeclared columns: '{old.extra}' is now '{new.extra}'", hurt))
    elif old or new:
        found = [
            ("its contract is now open", Side.READERS)
            if old
            else ("it now has a contract", Side.WRITERS)
        ]
    else:
        found = []
    return (Change(subject, what, bool(hurt & side)) for what, hurt in found)


def _column(
    name: str, old: Column | None, new: Column | None, side: Side
) -> Iterator[tuple[str, Side]]:
    if old is None or new is None:
        optional = new and new.nullable and side is Side.BOTH
        added = f"column '{name}' added", Side.NOBODY if optional else Side.WRITERS
        yield added if new else (f"column '{name}' removed", Side.READERS)
        return
    if (old.type, old.any_zone) != (new.type, new.any_zone):
        takes = old.type and new.takes(old.type) and not _loses_digits(old.type, new.type)
        hurt = Side.NOBODY if takes else Side.WRITERS
        yield (
            f"'{name}' was {old.type or 'any'} and is now {new.type or 'any'}",
            hurt | Side.READERS,
        )
    if old.nullable != new.nullable:
        yield (
            (f"'{name}' may now be null", Side.READERS)
            if new.nullable
            else (f"'{name}' may no longer be null", Side.WRITERS)
        )
    if old.unique != new.unique:
        yield (
            (f"'{name}' is now unique", Side.WRITERS)
            if new.unique
            else (f"'{name}' is no longer unique", Side.READERS)
        )
    if old.key != new.key:
        yield f"'{name}' {'joined' if new.key else 'left'} the primary key", Side.BOTH
    for kind, before, after in _pairs(old.constraints, new.constraints):
        if hurt := _constraint(kind, before, after):
            hurt &= ~Side.READERS if _implies(new, kind, before) else Side.BOTH
            hurt &= ~Side.WRITERS if _implies(old, kind, after) else Side.BOTH
            yield f"{kind} of '{name}' was {_shown(before)} and is now {_shown(after)}", hurt
    if old.description != new.description:
        yield f"the description of '{name}' changed", Side.NOBODY


def _loses_digits(old: str, new: str | None) -> bool:
    """On either side of a decimal's point."""
    before, after = (re.fullmatch(r"decimal\((\d+),(\d+)\)", each or "") for each in (old, new))
    if not (before and after):
        return False
    digits, places = (int(after[part]) - int(before[part]) for part in (1, 2))
    return places < 0 or digits < places


def _implies(column: Column, kind: str, limit: Any) -> bool:
    """Whether the column's other bound on that side says as much, as `gt=0` does of `ge=0`."""
    other = column.constraints.get(_OTHER_BOUND.get(kind, ""))
    if other is None or limit is None:
        return False
    return (
        kind in ("ge", "le") if other == limit else _constraint(kind, limit, other) is Side.WRITERS
    )


def _constraint(kind: str, old: Any, new: Any) -> Side:
    if old is None or new is None:
        return Side.WRITERS if old is None else Side.READERS
    if kind == "one_of":
        lost = Side.WRITERS if set(old) - set(new) else Side.NOBODY
        return lost | (Side.READERS if set(new) - set(old) else Side.NOBODY)
    if old == new:
        return Side.NOBODY
    try:
        rose = new > old
    except TypeError:  # The column's type changed too.
        return Side.BOTH
    tighter = rose == (kind in ("ge", "gt", "min_length"))
    return Side.BOTH if kind == "pattern" else Side.WRITERS if tighter else Side.READERS


def _shown(limit: object) -> str:
    return "unset" if limit is None else str(list(limit) if isinstance(limit, tuple) else limit)


def _pipelines(old: Bundle, new: Bundle) -> Iterator[Change]:
    for kind, side in (("input", Side.WRITERS), ("output", Side.READERS), ("step", Side.NOBODY)):
        for id_, before, after in _pairs(getattr(old, f"{kind}s"), getattr(new, f"{kind}s")):
            subject = f"{kind} '{id_}'"
            if not (before and after):
                hurt = Side.READERS if before else Side.WRITERS
                yield Change(subject, "removed" if before else "added", bool(hurt & side))
                continue
            yield from _settings(subject, before, after)
            if side:
                contracts = old.contract(before["contractRef"]), new.contract(after["contractRef"])
                yield from _contracts(subject, *contracts, side)
            elif before["type"].value == after["type"].value == TRANSFORM:
                yield from _transformations(subject, (old, before), (new, after))
    yield from _events(old, new)
    flows = (
        {flow["to"].text: flow["from"].text for flow in one.root["dataFlow"]} for one in (old, new)
    )
    for target, before, after in _pairs(*flows):
        if before and after and before != after:
            yield Change(target, f"now reads {after}, not {before}", breaking=False)


def _events(old: Bundle, new: Bundle) -> Iterator[Change]:
    named = (
        {one["name"].text: one for one in each.root["etlantic:outbound"]} for each in (old, new)
    )
    for name, before, after in _pairs(*named):
        subject = f"outbound event '{name}'"
        if not (before and after):
            yield Change(subject, "removed" if before else "added", breaking=bool(before))
            continue
        for key in ("occasion", "of", "to", "required"):
            if (was := before[key].value) != (now := after[key].value):
                yield Change(subject, f"{key} was {was} and is now {now}", key != "required")
        payloads = old.contract(before["payload"]), new.contract(after["payload"])
        yield from _contracts(subject, *payloads, Side.READERS)


def _settings(subject: str, old: Part, new: Part) -> Iterator[Change]:
    for key, before, after in _pairs(old.value, new.value):
        vendor, _, name = key.partition(":")
        if vendor == "etlantic" and name not in ("limits", "transformation"):
            for what in _differences(name, before, after):
                yield Change(subject, what, breaking=name in _DECIDING)


def _differences(path: str, old: Any, new: Any) -> Iterator[str]:
    """Only the parts of a setting that changed, each by its path."""
    if old == new:
        return
    rules = _by_name(old), _by_name(new)
    if isinstance(old, dict) and isinstance(new, dict):
        for key, before, after in _pairs(old, new):
            yield from _differences(f"{path}.{key}", before, after)
    elif rules[0] != rules[1]:
        for name, before, after in _pairs(*rules):
            if before != after:
                yield f"{path}: '{name}' {_fate(before, after)}"
    else:
        yield f"{path} was {_shown(old)} and is now {_shown(new)}"


def _by_name(value: Any) -> dict[str, Any]:
    """The named entries of a list, such as a gate's rules."""
    entries = value if isinstance(value, list) else ()
    return {str(one["name"]): one for one in entries if isinstance(one, dict) and "name" in one}


def _fate(old: object, new: object) -> str:
    return "added" if old is None else "removed" if new is None else "changed"


def _transformations(subject: str, *versions: tuple[Bundle, Part]) -> Iterator[Change]:
    old, new = (bundle.transformation(step) for bundle, step in versions)
    parameters = (each["etlantic:parameters"].optional(dict, {}) for each in (old, new))
    for name, before, after in _pairs(*parameters):
        if before != after:
            breaks = before is not None and (after is None or before["schema"] != after["schema"])
            yield Change(subject, f"parameter '{name}' {_fate(before, after)}", breaks)
    plans = [each["etlantic:plan"].optional(dict, {}) | {"inputs": None} for each in (old, new)]
    if plans[0] != plans[1]:  # Its inputs only repeat the contracts.
        yield Change(subject, "its portable logic changed", breaking=False)
    ports = (
        {
            port["id"].text: bundle.contract(ref)
            for side in ("inputs", "outputs")
            for port in each[side]
            if (ref := port["etlantic:contract"])
        }
        for (bundle, _), each in zip(versions, (old, new), strict=True)
    )
    for port, before, after in _pairs(*ports):
        yield from _contracts(f"{subject}, port '{port}'", before, after, Side.NOBODY)
