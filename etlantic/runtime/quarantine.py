"""Store a gate's invalid rows, each once however often it is rejected."""

from __future__ import annotations

import re

from etlantic.graph import QualityGate, WriteIntent, WriteMode
from etlantic.results import MaterializationResult
from etlantic.runtime.commit import Commit
from etlantic.runtime.context import RunContext
from etlantic.runtime.multisets import steady_columns, subtract
from etlantic.schema import Schema
from etlantic.sdk import Engine, Frame
from etlantic.transform import expr
from etlantic.transform.expr import col

RUN_ID = "_run_id"


def quarantine(
    run: RunContext, gate: QualityGate, invalid: Frame, counted: Frame, original: Frame
) -> MaterializationResult:
    """`counted` and `original` are the gate's rows after and before they were stabilized."""
    engine, storage = run.engine, run.profile.storage(gate.invalid_output or "")
    target = storage.open(engine)
    *columns, failed_rules = engine.schema(invalid)
    if target.schema is not None:
        identity = steady_columns(engine, columns, counted, original)
        invalid, renamed = _fit(engine, invalid, target.schema)
        if all(renamed[name] in target.schema for name in identity):
            key = [renamed[name] for name in identity]
            invalid = subtract(engine, invalid, storage.read(engine), key)
            if not engine.aggregate(invalid, {"rows": expr.count()})["rows"]:
                return MaterializationResult(storage.binding, WriteMode.APPEND, 0, None)
        columns = [renamed[name] for name in columns]
    stamped = engine.with_columns(invalid, {RUN_ID: expr.lit(run.id)})
    rows = engine.select(stamped, list(dict.fromkeys([*columns, failed_rules, RUN_ID])))
    commit = Commit(run, gate.name, storage, target, WriteIntent.append(evolve=True))
    commit.send(rows, run.new_record(gate.name))
    return commit.confirm()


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
