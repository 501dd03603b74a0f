"""Typed classes that describe a pipeline, and their lowering to the graph.

`Data` is in `etlantic.authoring.data`, apart, because importing it loads pydantic.
"""

from etlantic.authoring.assembly import Assembly
from etlantic.authoring.declarations import Extract, Load
from etlantic.authoring.lowering import Lowered, lower
from etlantic.authoring.markers import Input, Output, Parameter, PrimaryKey, Resource, Unique
from etlantic.authoring.transformation import Transformation

__all__ = [
    "Assembly",
    "Extract",
    "Input",
    "Load",
    "Lowered",
    "Output",
    "Parameter",
    "PrimaryKey",
    "Resource",
    "Transformation",
    "Unique",
    "lower",
]
