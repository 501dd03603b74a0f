"""Hand rows from one engine to another through Arrow. There is no other way to fall back on."""

from __future__ import annotations

from etlantic.diagnostics import Code, fault
from etlantic.plan.interchange import ARROW, FORMAT, Interchange
from etlantic.schema import differences
from etlantic.sdk import Engine, Frame, arrow

__all__ = ["Interchange", "hand_over"]


def hand_over(frame: Frame, source: Engine, target: Engine, descriptor: Interchange) -> Frame:
    """The rows of `frame` as a frame of `target`, with the same types and values."""
    _verify(descriptor, source, target)
    schema = source.schema(frame)
    promised = dict(descriptor.columns or ())
    present = {name: schema[name] for name in promised if name in schema}
    if changes := differences(promised, present):
        message = f"The rows are not those planned for {descriptor}: {'; '.join(changes)}."
        raise fault(Code.INTERCHANGE_REFUSED, message)
    # An empty table shows what the target would make of each type, before any row is computed.
    blank = arrow.to_schema(schema).empty_table()
    arriving = target.schema(target.from_arrow(blank))
    if changes := differences(arrow.from_schema(blank.schema), arriving):
        message = f"The {target.name} engine cannot hold these rows: {'; '.join(changes)}."
        raise fault(Code.TYPE_NOT_HELD, message, "Cast the column before the hand-over.")
    return target.from_arrow(source.to_arrow(frame))


def _verify(descriptor: Interchange, source: Engine, target: Engine) -> None:
    if (descriptor.format, descriptor.mechanism) != (FORMAT, ARROW):
        problem = f"is '{descriptor.mechanism}' in format '{descriptor.format}', which is unknown"
    elif descriptor.fingerprint != descriptor.expected_fingerprint():
        problem = "does not match its fingerprint"
    elif (descriptor.from_engine, descriptor.to_engine) != (source.name, target.name):
        problem = f"was planned as {descriptor}"
    else:
        return
    message = f"The hand-over from {source.name} to {target.name} {problem}."
    raise fault(Code.INTERCHANGE_REFUSED, message, "Plan the pipeline again.")
