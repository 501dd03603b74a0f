"""The phases of validation, in order. A code belongs to one, by how it starts."""

from enum import StrEnum
from string import digits


class Phase(StrEnum):
    DEFINITION = "definition"
    CONTRACT = "contract"
    GRAPH = "graph"
    COMPATIBILITY = "compatibility"
    PORTABLE_EXPRESSION = "portable_expression"
    PLUGIN_DISCOVERY = "plugin_discovery"
    PLUGIN_TRUST = "plugin_trust"
    PROFILE = "profile"
    CAPABILITY = "capability"
    RUNTIME = "runtime"

    @classmethod
    def of(cls, code: str) -> "Phase":
        ranges = (phase for start, phase in _BY_RANGE.items() if code.startswith(start))
        return next(ranges, None) or _BY_LETTERS.get(code.rstrip(digits), cls.RUNTIME)


_BY_RANGE = {
    "PMDATA9": Phase.RUNTIME,
    "PMSEC121": Phase.RUNTIME,
    "PMSEC122": Phase.RUNTIME,
    "PMPLUG402": Phase.PLUGIN_DISCOVERY,
    "PMPLUG41": Phase.PLUGIN_DISCOVERY,
    "PMPLUG42": Phase.PLUGIN_TRUST,
}
_BY_LETTERS = {
    "PMDEF": Phase.DEFINITION,
    "PMDATA": Phase.CONTRACT,
    "PMGRAPH": Phase.GRAPH,
    "PMTYPE": Phase.COMPATIBILITY,
    "PMEXPR": Phase.PORTABLE_EXPRESSION,
    "PMXFORM": Phase.PORTABLE_EXPRESSION,
    "PMPROF": Phase.PROFILE,
    "PMSEC": Phase.PROFILE,
    "PMPLAN": Phase.CAPABILITY,
    "PMPLUG": Phase.CAPABILITY,
}
