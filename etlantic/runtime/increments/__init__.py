"""The one state protocol: choose the new rows, then say what to remember with their commit."""

from etlantic.diagnostics import Code, did_you_mean, fault
from etlantic.graph import Source, StrategyKind
from etlantic.plan import Span
from etlantic.runtime.increments.batch import Batch
from etlantic.runtime.increments.changes import ChangeFeed, SnapshotDiff
from etlantic.runtime.increments.feed import Feed, is_fed
from etlantic.runtime.increments.tracker import Destination, Rows, Tracker
from etlantic.runtime.increments.watermark import Watermark
from etlantic.runtime.increments.window import Reload, Window
from etlantic.sdk import Settling

__all__ = ["Batch", "Destination", "Rows", "Tracker", "tracker_for"]


def tracker_for(destination: Destination, rows: Rows, span: Span | None) -> Tracker:
    strategy = destination.strategy
    if strategy.kind is StrategyKind.CHANGE_FEED:
        return ChangeFeed(destination, rows)
    if strategy.kind is StrategyKind.SNAPSHOT_DIFF:
        return SnapshotDiff(destination, rows)
    source = destination.run.graph[destination.origin.node]
    store = destination.run.profile.storage(source.asset) if isinstance(source, Source) else None
    if isinstance(store, Settling) and is_fed(strategy, span):
        return Feed(destination, rows, store)
    if strategy.field in rows.schema:
        if span:
            return Reload(destination, rows, span)
        ranged = strategy.kind is StrategyKind.CURSOR or strategy.overlap or strategy.descending
        return (Window if ranged else Watermark)(destination, rows)
    if strategy.field and strategy.target_field is None:
        message = f"The {strategy.kind} column '{strategy.field}' is not in the input."
        raise fault(Code.MISSING_COLUMN, message, did_you_mean(strategy.field, rows.schema))
    repeats_rows = destination.resumes and not destination.write.keys
    return (Batch if repeats_rows else Tracker)(destination, rows)
