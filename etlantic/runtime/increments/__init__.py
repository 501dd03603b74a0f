"""The one state protocol: choose the new rows, then say what to remember with their commit."""

from etlantic.diagnostics import Code, did_you_mean, fault
from etlantic.graph import StrategyKind
from etlantic.runtime.increments.batch import Batch
from etlantic.runtime.increments.tracker import Destination, Rows, Tracker
from etlantic.runtime.increments.watermark import Watermark

__all__ = ["Batch", "Destination", "Rows", "Tracker", "tracker_for"]


def tracker_for(destination: Destination, rows: Rows) -> Tracker:
    strategy = destination.strategy
    if strategy.kind is StrategyKind.WATERMARK:
        if strategy.field in rows.schema:
            return Watermark(destination, rows)
        if strategy.target_field is None:
            message = f"The watermark column '{strategy.field}' is not in the input."
            raise fault(
                Code.MISSING_COLUMN, message, did_you_mean(str(strategy.field), rows.schema)
            )
    return Batch(destination, rows) if destination.resumes else Tracker(destination, rows)
