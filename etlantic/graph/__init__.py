"""The logical graph that every front end builds."""

from etlantic.graph.contracts import CONSTRAINTS, Column, Contract, contract_of
from etlantic.graph.graph import Graph, references
from etlantic.graph.incremental import Increment, IncrementalStrategy, StrategyKind
from etlantic.graph.nodes import Node, QualityGate, Sink, Source, Step
from etlantic.graph.outbound import FACTS, OutboundEvent
from etlantic.graph.policies import Persistence, PersistencePolicy, RetryPolicy
from etlantic.graph.quality import FAILED_RULES, QualityAction, QualityPolicy, Rule
from etlantic.graph.refs import UNCONNECTED, OutputRef, Row
from etlantic.graph.writes import WriteIntent, WriteMode

__all__ = [
    "CONSTRAINTS",
    "FACTS",
    "FAILED_RULES",
    "UNCONNECTED",
    "Column",
    "Contract",
    "Graph",
    "Increment",
    "IncrementalStrategy",
    "Node",
    "OutboundEvent",
    "OutputRef",
    "Persistence",
    "PersistencePolicy",
    "QualityAction",
    "QualityGate",
    "QualityPolicy",
    "RetryPolicy",
    "Row",
    "Rule",
    "Sink",
    "Source",
    "Step",
    "StrategyKind",
    "WriteIntent",
    "WriteMode",
    "contract_of",
    "references",
]
