"""The record of past runs: a file to keep it in, what it shows, and lineage for other tools."""

from etlantic.history.analytics import Anomaly, Direction, Trend, anomalies, trends
from etlantic.history.jsonl import JsonLinesHistory
from etlantic.history.lineage import OpenLineage
from etlantic.history.series import Metric

__all__ = [
    "Anomaly",
    "Direction",
    "JsonLinesHistory",
    "Metric",
    "OpenLineage",
    "Trend",
    "anomalies",
    "trends",
]
