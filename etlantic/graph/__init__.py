"""The logical graph that every front end builds."""

from etlantic.graph.graph import Graph, references
from etlantic.graph.incremental import Increment, IncrementalStrategy, StrategyKind
from etlantic.graph.nodes import Node, QualityGate, Sink, Source, Step
from etlantic.graph.policies import Persistence, PersistencePolicy, RetryPolicy
from etlantic.graph.quality import QualityAction, QualityPolicy, Rule
from etlantic.graph.refs import OutputRef
from etlantic.graph.writes import WriteIntent, WriteMode

__all__ = [
    "Graph",
    "Increment",
    "IncrementalStrategy",
    "Node",
    "OutputRef",
    "Persistence",
    "PersistencePolicy",
    "QualityAction",
    "QualityGate",
    "QualityPolicy",
    "RetryPolicy",
    "Rule",
    "Sink",
    "Source",
    "Step",
    "StrategyKind",
    "WriteIntent",
    "WriteMode",
    "references",
]
