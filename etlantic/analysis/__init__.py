"""Questions about a graph that need no profile and no data."""

from etlantic.analysis.lanes import check_lanes, lane, with_lanes
from etlantic.analysis.ordering import Cycle, reachable, stable_order
from etlantic.analysis.structure import check_structure, execution_order

__all__ = [
    "Cycle",
    "check_lanes",
    "check_structure",
    "execution_order",
    "lane",
    "reachable",
    "stable_order",
    "with_lanes",
]
