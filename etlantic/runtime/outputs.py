"""Check what a node gave."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

from etlantic.diagnostics import Code, fault, quoted, type_name
from etlantic.sdk import Engine, Frame, Schema


def by_port(
    engine: Engine,
    node: str,
    ports: Sequence[str],
    given: Any,
    schemas: Mapping[str, Schema] = MappingProxyType({}),
) -> Mapping[str, Frame]:
    """One output may be returned as it is. Several come as a dict, or a tuple in declared order."""
    if isinstance(given, Mapping) and set(given) == set(ports):
        frames = dict(given)
    elif len(ports) == 1:
        frames = {ports[0]: given}
    elif isinstance(given, tuple) and len(given) == len(ports):
        frames = dict(zip(getattr(given, "_fields", ports), given, strict=True))
    else:
        frames = {}
    if set(frames) != set(ports):
        raise fault(Code.NOT_A_FRAME, f"'{node}' must return a dict with the keys {quoted(ports)}.")
    for port, frame in frames.items():
        if not engine.is_frame(frame):
            hint = "Is a return statement missing?" if frame is None else None
            message = f"'{node}' gave a {type_name(frame)}, not a {engine.name} DataFrame."
            raise fault(Code.NOT_A_FRAME, message, hint)
        frames[port] = engine.accept(frame, schemas.get(port))
        engine.schema(frames[port])  # A lazy engine reports an unknown column here.
    return frames
