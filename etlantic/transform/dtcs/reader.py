"""Read a stored plan. It passes the same checks as a definition that is written in Python."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from etlantic.diagnostics import Code, DiagnosticError, fault, limits, needs_extra
from etlantic.transform.definition import Portable, Shape
from etlantic.transform.dtcs import names
from etlantic.transform.dtcs.actions import Action
from etlantic.transform.dtcs.expressions import outside
from etlantic.transform.dtcs.writer import Document
from etlantic.transform.frame import FrameExpr

with needs_extra("contracts"):
    import dtcs

_FAMILIES = ("relational-kernel", "relational", "window", "complex-types")


@dataclass(frozen=True, eq=False)
class TransformPlan:
    document: Document
    """As `dtcs.transform-plan/2`, whichever version was read."""
    fingerprint: str
    """Of the document as it was stored."""

    @cached_property
    def definition(self) -> Portable:
        """Runs the plan, as a graph step's `portable`."""
        ports = self.document.get("inputs") or {}
        exact = self._extension.get("inputTypes", {})
        inputs = {port: _shape(found, exact.get(port)) for port, found in ports.items()}
        parameters = {
            name: _type(found.get(names.EXACT_TYPE) or names.our_type(found["type"]))
            for name, found in (self.document.get("parameters") or {}).items()
        }
        outputs = dict.fromkeys(self.document.get("outputs") or ())
        accepts = self._extension.get(names.ACCEPTS_NONDETERMINISM) is True
        name = self.document["transformation"]
        return Portable(
            self._build, name, inputs, parameters, outputs, accepts_nondeterminism=accepts
        )

    @property
    def _extension(self) -> Mapping[str, Any]:
        found: Mapping[str, Any] = (self.document.get("extensions") or {}).get(names.EXTENSION, {})
        if found and found["format"] != names.FORMAT:
            raise _unreadable(f"its extension has the format {found['format']!r}")
        return found

    def _build(self, **arguments: Any) -> dict[str, FrameExpr]:
        with _well_formed():
            return self._outputs(arguments)

    def _outputs(self, arguments: Mapping[str, Any]) -> dict[str, FrameExpr]:
        frames = {name: value for name, value in arguments.items() if isinstance(value, FrameExpr)}
        parameters = {name: value for name, value in arguments.items() if name not in frames}
        actions = [node.get("kind", node) for node in self.document["actions"]]
        ids = {action["id"] for action in actions if "id" in action}
        # In the standard an action overwrites its target. Ours name the action that they follow.
        overwrites = not self._extension and not any(action["target"] in ids for action in actions)
        for action in actions:
            step = Action(action["action"], frames, parameters)
            result = step.apply(frames[action["target"]], action.get("parameters") or {})
            frames[action.get("id", "")] = result
            if overwrites:
                frames[action["target"]] = result
        return {port: frames[self._source(port)] for port in self.definition.outputs}

    def _source(self, output: str) -> str:
        edges = (self.document.get("requirements") or {}).get("dependencies", ())
        sources = [e["from"] for e in edges if e["to"] == output and e["reason"] == "lineage"]
        mapped = (m["inputs"] for m in self.document.get("lineage") or () if m["output"] == output)
        return str(sources[-1] if sources else next(mapped, [output])[0])


def read_transform_plan(
    source: str | bytes | Mapping[str, Any], fingerprint: str | None = None
) -> TransformPlan:
    """Read a version 2 or version 1 plan from JSON. If a fingerprint is given, it must match."""
    with _well_formed():
        text = source if isinstance(source, str | bytes) else json.dumps(source)
        document = limits.parse_json(text, "The plan", limits.PORTABLE_BYTES, limits.PORTABLE_DEPTH)
        limits.PORTABLE_ACTIONS.check(len(document["actions"]), "The plan")
        migrated = _migrated(document)
        found = dtcs.plan_fingerprint(
            document if "errorMode" in document else {**document, "errorMode": "fail"}
        )
        if fingerprint is not None and fingerprint != found:
            message = f"The plan's fingerprint is {found}, and not {fingerprint}."
            raise fault(Code.FINGERPRINT_MISMATCH, message, "It has changed since it was stored.")
        plan = TransformPlan(migrated, found)
        if plan.definition.is_closed:
            plan.definition.program()
    return plan


def _migrated(document: Document) -> Document:
    identity, profile = document.get("planIdentity"), document.get("profile", "")
    family = profile.removeprefix("dtcs:profile/portable-").partition("/")[0]
    if identity == "dtcs.transform-plan/1":
        profile = profile if family == "complex-types" else profile.removesuffix("/1") + "/2"
        document = {
            "errorMode": "fail",
            **document,
            "planIdentity": names.IDENTITY,
            "profile": profile,
        }
    elif identity != names.IDENTITY:
        raise _unreadable(f"unsupported plan identity {identity!r}")
    if "errorMode" not in document:
        raise _unreadable("errorMode is required")
    if document["errorMode"] != "fail":
        raise outside(f"the errorMode {document['errorMode']!r}")
    if family not in _FAMILIES:
        raise outside(f"the profile {profile!r}")
    if document.get("rules"):
        raise outside("rules")
    return document


def _shape(port: Mapping[str, Any], exact: list[str] | None) -> Shape | None:
    fields = (port.get("schema") or {}).get("fields", ())
    found = list(map(_type, exact or [names.our_type(field["type"]) for field in fields]))
    return Shape(dict(zip((f["name"] for f in fields), found, strict=True))) if fields else None


def _type(given: object) -> str:
    if not isinstance(given, str):
        raise _unreadable(f"{given!r:.80} is not the name of a type")
    return given


def _unreadable(reason: str) -> DiagnosticError:
    return fault(Code.UNREADABLE_DOCUMENT, f"This is not a valid transformation plan: {reason}.")


@contextmanager
def _well_formed() -> Iterator[None]:
    """A document of the wrong shape shows itself when one of its parts is used."""
    try:
        with limits.recursing("The plan", limits.PORTABLE_DEPTH):
            yield
    except DiagnosticError:
        raise
    except KeyError as error:
        raise _unreadable(f"{error} is missing or unknown") from error
    except (ValueError, TypeError, AttributeError, IndexError, ArithmeticError) as error:
        raise _unreadable(str(error)) from error
