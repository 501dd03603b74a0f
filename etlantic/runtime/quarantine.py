"""Store a gate's invalid rows, each once however often it is rejected."""

from __future__ import annotations

import re
from collections.abc import Sequence

from etlantic.graph import QualityGate, WriteIntent, WriteMode
from etlantic.results import MaterializationResult
from etlantic.runtime.commit import Commit
from etlantic.runtime.context import RunContext
from etlantic.runtime.measures import measure
from etlantic.schema import Schema
from etlantic.sdk import Engine, Frame
from etlantic.transform import expr
from etlantic.transform.expr import col

RUN_ID = "_run_id"
_HASH, _COPY = "_etlantic_hash", "_etlantic_copy"


def quarantine(
    run: RunContext, gate: QualityGate, invalid: Frame, counted: Frame, original: Frame
) -> MaterializationResult:
    """`counted` and `original` are the gate's rows after and before they were stabilized."""
    engine, storage = run.engine, run.profile.assets[gate.invalid_output or ""]
    target = storage.open(engine)
    *columns, failed_rules = engine.schema(invalid)
    if target.schema is not None:
        identity = _steady_columns(engine, columns, counted, original)
        invalid, renamed = _fit(engine, invalid, target.schema)
        if all(renamed[name] in target.schema for name in identity):
            key = [renamed[name] for name in identity]
            invalid = _subtract(engine, invalid, storage.read(engine), key)
            if not engine.aggregate(invalid, {"rows": expr.count()})["rows"]:
                return MaterializationResult(storage.binding, WriteMode.APPEND, 0, None)
        columns = [renamed[name] for name in columns]
    stamped = engine.with_columns(invalid, {RUN_ID: expr.lit(run.id)})
    rows = engine.select(stamped, list(dict.fromkeys([*columns, failed_rules, RUN_ID])))
    commit = Commit(run, gate.name, storage, target, WriteIntent.append(evolve=True))
    commit.send(rows, run.new_record(gate.name))
    return commit.confirm()


def _steady_columns(engine: Engine, columns: list[str], first: Frame, second: Frame) -> list[str]:
    """Those that two passes agree on. A load time must not make an old row look new."""
    digests = [{name: expr.digest(expr.row_hash([name])) for name in columns}]
    (once,), (again,) = measure(engine, first, digests), measure(engine, second, digests)
    return [name for name in columns if once[name] == again[name]] or columns


def _fit(engine: Engine, frame: Frame, stored: Schema) -> tuple[Frame, dict[str, str]]:
    """Give a retyped column a name of its own, such as `amount_string`, so no value is lost."""
    renamed = {
        name: name
        if stored.get(name, type_) == type_
        else f"{name}_{re.sub(r'[^a-z0-9]+', '_', type_)}"
        for name, type_ in engine.schema(frame).items()
    }
    copies = {new: col(old) for old, new in renamed.items() if new != old}
    return engine.with_columns(frame, copies), renamed


def _subtract(engine: Engine, frame: Frame, stored: Frame, key: Sequence[str]) -> Frame:
    """Multiset difference: three equal rows less two stored copies leave one."""

    def numbered(rows: Frame) -> Frame:
        hashed = engine.with_columns(rows, {_HASH: expr.row_hash(key)})
        return engine.with_columns(hashed, {_COPY: expr.occurrence(col(_HASH))})

    return engine.anti_join(numbered(frame), numbered(stored), [_HASH, _COPY])
