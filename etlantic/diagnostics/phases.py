"""The phases of validation, in order. A code belongs to one, by its letters."""

from enum import StrEnum
from string import digits


class Phase(StrEnum):
    DEFINITION = "definition"
    CONTRACT = "contract"
    GRAPH = "graph"
    COMPATIBILITY = "compatibility"
    PORTABLE_EXPRESSION = "portable_expression"
    PROFILE = "profile"
    CAPABILITY = "capability"
    RUNTIME = "runtime"

    @classmethod
    def of(cls, code: str) -> "Phase":
        about_stored_data = code.startswith("PMDATA9")
        return (
            cls.RUNTIME if about_stored_data else _BY_LETTERS.get(code.rstrip(digits), cls.RUNTIME)
        )


_BY_LETTERS = {
    "PMDEF": Phase.DEFINITION,
    "PMDATA": Phase.CONTRACT,
    "PMGRAPH": Phase.GRAPH,
    "PMTYPE": Phase.COMPATIBILITY,
    "PMEXPR": Phase.PORTABLE_EXPRESSION,
    "PMXFORM": Phase.PORTABLE_EXPRESSION,
    "PMPROF": Phase.PROFILE,
    "PMPLAN": Phase.CAPABILITY,
    "PMPLUG": Phase.CAPABILITY,
}
