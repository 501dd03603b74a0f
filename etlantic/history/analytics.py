"""Trends and anomalies. They rest on medians, so one wild run neither makes nor hides another."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from enum import StrEnum
from itertools import combinations

from etlantic.diagnostics import Code, fault
from etlantic.history.series import Metric, Point, Subject, series
from etlantic.results import PipelineRunResult

MIN_RUNS = 5
"""Fewer runs than this show no trend, and are no baseline."""
_TREND_RUNS = 200
_SIGNIFICANT = 1.96
_MAD_TO_SIGMA = 1.4826


class Direction(StrEnum):
    RISING = "rising"
    FALLING = "falling"
    STEADY = "steady"


@dataclass(frozen=True, slots=True, kw_only=True)
class Trend(Subject):
    runs: int
    median: float
    latest: float
    slope: float
    """The change from one run to the next: the median slope over all pairs of runs."""
    direction: Direction

    def __str__(self) -> str:
        usual, latest = _show(self.metric, self.median), _show(self.metric, self.latest)
        return f"{self.title}: {self.direction} in {self.runs} runs, median {usual}, now {latest}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Anomaly(Subject):
    run_id: str
    at: datetime
    value: float
    expected: float
    """The median of the runs before."""
    score: float
    """The distance from `expected` in robust standard deviations; negative below it."""

    def __str__(self) -> str:
        value, usual = _show(self.metric, self.value), _show(self.metric, self.expected)
        return f"{self.title} was {value} in run {self.run_id}; usually {usual}"


def trends(runs: Iterable[PipelineRunResult]) -> list[Trend]:
    """Where each measure is heading, over its latest 200 runs."""
    return [
        _trend(subject, [point.value for point in points[-_TREND_RUNS:]])
        for subject, points in series(runs)
    ]


def anomalies(
    runs: Iterable[PipelineRunResult], *, threshold: float = 3.5, window: int = 30
) -> list[Anomaly]:
    """Measures far from those of the `window` runs before, newest first.

    Rows count in both directions, a pass rate only when it drops, a duration only when it grows.
    """
    if window < MIN_RUNS or not threshold > 0:
        message = f"window must be at least {MIN_RUNS} and threshold above 0."
        raise fault(Code.INVALID_ARGUMENT, f"{message} They are {window} and {threshold}.")
    found = [
        anomaly
        for subject, points in series(runs)
        for anomaly in _outliers(subject, points, threshold, window)
    ]
    return sorted(found, key=lambda anomaly: (anomaly.at, abs(anomaly.score)), reverse=True)


def _trend(subject: Subject, values: Sequence[float]) -> Trend:
    slopes = [(b - a) / (j - i) for (i, a), (j, b) in combinations(enumerate(values), 2)]
    slope, usual = _median(slopes or [0.0]), _median(values)
    direction = Direction.STEADY
    matters = abs(slope) * (len(values) - 1) >= _noise(subject.metric, usual)
    if len(values) >= MIN_RUNS and matters and _is_monotonic(values, slopes):
        direction = Direction.RISING if slope > 0 else Direction.FALLING
    return Trend(
        **asdict(subject),
        runs=len(values),
        median=usual,
        latest=values[-1],
        slope=slope,
        direction=direction,
    )


def _is_monotonic(values: Sequence[float], slopes: Sequence[float]) -> bool:
    """The Mann-Kendall test, corrected for ties."""

    def spread(count: int) -> float:
        return count * (count - 1) * (2 * count + 5) / 18

    balance = sum((slope > 0) - (slope < 0) for slope in slopes)
    variance = spread(len(values)) - sum(map(spread, Counter(values).values()))
    return abs(balance) - 1 > _SIGNIFICANT * math.sqrt(variance)


def _outliers(
    subject: Subject, points: Sequence[Point], threshold: float, window: int
) -> Iterator[Anomaly]:
    for index, point in enumerate(points[MIN_RUNS:], start=MIN_RUNS):
        before = [each.value for each in points[max(0, index - window) : index]]
        usual = _median(before)
        deviation = _MAD_TO_SIGMA * _median([abs(value - usual) for value in before])
        deviation *= 1 + MIN_RUNS / len(before)  # A short baseline often understates the spread.
        score = (point.value - usual) / max(deviation, _noise(subject.metric, usual))
        harm = {Metric.ROWS: abs(score), Metric.PASS_RATE: -score, Metric.SECONDS: score}
        if harm[subject.metric] > threshold:
            yield Anomaly(
                **asdict(subject),
                run_id=point.run_id,
                at=point.at,
                value=point.value,
                expected=usual,
                score=score,
            )


def _noise(metric: Metric, usual: float) -> float:
    """The least change worth noticing. After identical runs, any change would be an outlier."""
    match metric:
        case Metric.ROWS:
            return max(0.05 * usual, 1.0)
        case Metric.PASS_RATE:
            return 0.005
        case Metric.SECONDS:
            return max(0.1 * usual, 0.25)


def _median(values: Sequence[float]) -> float:
    from statistics import median  # Slow to import.

    return median(values)


def _show(metric: Metric, value: float) -> str:
    shapes = {Metric.ROWS: "{:,.0f}", Metric.PASS_RATE: "{:.1%}", Metric.SECONDS: "{:.2f} s"}
    return shapes[metric].format(value)
