"""Carry out a plan."""

from etlantic.runtime.run import Run

__all__ = ["Run"]
