"""Check one use of a transformation against its interface."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from etlantic.authoring.interface import REQUIRED, Interface, signature_faults
from etlantic.authoring.transformation import Use, implementations_of
from etlantic.diagnostics import Code, Diagnostic, did_you_mean, quoted, redact
from etlantic.graph import QualityGate


def bind_parameters(use: Use, interface: Interface) -> tuple[dict[str, object], list[Diagnostic]]:
    values, faults = {}, []
    for name, parameter in interface.parameters.items():
        values[name] = value = use.arguments.get(name, parameter.default)
        label = f"The parameter '{name}' of {interface.name}"
        if value is REQUIRED:
            faults.append(Diagnostic(Code.UNSET_PARAMETER, f"{label} has no value or default."))
            continue
        try:
            values[name] = parameter.accept(value)
        except ValueError as error:
            message = f"{label} cannot be {redact(f'{name}={value!r:.80}')}: {error}."
            faults.append(Diagnostic(Code.WRONG_PARAMETER, message))
    return values, faults


def templates_of(use: Use, interface: Interface) -> Mapping[str, QualityGate]:
    """How each output is to be checked, where the step says."""
    if isinstance(use.quality, Mapping):
        return use.quality
    return dict.fromkeys(interface.outputs, use.quality) if use.quality else {}


def argument_faults(use: Use, interface: Interface) -> Iterator[Diagnostic]:
    for kind, given, known in [
        ("input or parameter", use.arguments, [*interface.inputs, *interface.parameters]),
        ("output", templates_of(use, interface), list(interface.outputs)),
    ]:
        for name in (name for name in given if name not in known):
            hint = did_you_mean(name, known) or f"It has {quoted(known) or 'none'}."
            message = f"{interface.name} has no {kind} '{name}'."
            yield Diagnostic(Code.UNKNOWN_ARGUMENT, message, hint=hint)
    for name in (name for name in interface.inputs if name not in use.arguments):
        message = f"Nothing is connected to the input '{name}' of {interface.name}."
        yield Diagnostic(Code.MISSING_INPUT, message, hint=f"Pass {name}= to step().")
    if use.mode not in ("thread", "process"):
        message = f"mode must be 'thread' or 'process', not {use.mode!r}."
        yield Diagnostic(Code.INVALID_ARGUMENT, message)


def transformation_faults(use: Use, interface: Interface) -> Iterator[Diagnostic]:
    """Those that every step with this transformation and these resources shares."""
    yield from interface.faults
    keywords = list(dict.fromkeys([*interface.keywords, *use.resources]))
    implementations = {} if interface.faults else implementations_of(use.transformation)
    for engine, function in implementations.items():
        yield from signature_faults(interface, keywords, engine, function)
