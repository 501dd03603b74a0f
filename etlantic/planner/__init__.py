"""Turn a graph, a profile and a request into a plan, without touching any data."""

from etlantic.planner.planner import check, make_plan

__all__ = ["check", "make_plan"]
