"""Turn a graph, a profile and a request into a plan, without touching any data."""

from etlantic.planner.planner import Compiled, check, check_alone, compile_graph, make_plan
from etlantic.planner.selection import AtHand, downstream, upstream, with_adjuncts

__all__ = [
    "AtHand",
    "Compiled",
    "check",
    "check_alone",
    "compile_graph",
    "downstream",
    "make_plan",
    "upstream",
    "with_adjuncts",
]
