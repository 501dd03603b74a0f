"""Compare frames as bags of rows."""

from __future__ import annotations

from collections.abc import Sequence

from etlantic.runtime.measures import measure
from etlantic.sdk import Engine, Frame
from etlantic.transform import expr
from etlantic.transform.expr import col

_HASH, _COPY = "_etlantic_hash", "_etlantic_copy"


def subtract(engine: Engine, frame: Frame, stored: Frame, key: Sequence[str]) -> Frame:
    """Multiset difference: three equal rows less two stored copies leave one."""

    def numbered(rows: Frame) -> Frame:
        hashed = engine.with_columns(rows, {_HASH: expr.row_hash(key)})
        return engine.with_columns(hashed, {_COPY: expr.occurrence(col(_HASH))})

    return engine.anti_join(numbered(frame), numbered(stored), [_HASH, _COPY])


def steady_columns(engine: Engine, columns: list[str], first: Frame, second: Frame) -> list[str]:
    """Those that two passes agree on. A load time must not make an old row look new."""
    digests = [{name: expr.digest(expr.row_hash([name])) for name in columns}]
    (once,), (again,) = measure(engine, first, digests), measure(engine, second, digests)
    return [name for name in columns if once[name] == again[name]] or columns
