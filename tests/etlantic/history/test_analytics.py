import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etlantic import DiagnosticError, RunIntent, Status
from etlantic.history import Direction, Metric, anomalies, trends
from tests.support.runs import made_run


def usual(days=12):
    noise = random.Random(1)
    return [
        made_run(day, rows=noise.randint(950, 1050), invalid=5, seconds=noise.uniform(9, 11))
        for day in range(days)
    ]


def rows_trend(counts):
    runs = [made_run(day, rows=rows) for day, rows in enumerate(counts)]
    return next(trend for trend in trends(runs) if trend.metric is Metric.ROWS)


@pytest.mark.parametrize(
    ("change", "metrics"),
    [
        ({}, set()),
        ({"rows": 0}, {Metric.ROWS}),
        ({"rows": 2000}, {Metric.ROWS}),
        ({"invalid": 80}, {Metric.PASS_RATE}),
        ({"invalid": 500, "status": Status.FAILED, "seconds": 99}, {Metric.PASS_RATE}),
        ({"seconds": 30}, {Metric.SECONDS}),
        ({"seconds": 0.1}, set()),
        ({"rows": 10**6, "intent": RunIntent.REFRESH}, set()),
        ({"rows": 10**6, "writes": False}, set()),
        ({"rows": 10**6, "pipeline": "other"}, set()),
    ],
)
def test_only_a_harmful_departure_from_like_runs_is_an_anomaly(change, metrics):
    latest = made_run(12, **change)
    found = anomalies([latest, *usual()])
    assert {anomaly.metric for anomaly in found} == metrics
    assert all(anomaly.run_id == latest.run_id for anomaly in found)


def test_one_wild_run_does_not_hide_the_next():
    found = anomalies([*usual(), made_run(12, rows=10**9), made_run(13, rows=400)])
    assert [anomaly.value for anomaly in found] == [400, 10**9]
    assert str(found[0]).startswith("rows of 'gate' was 400 in run")


def test_too_few_runs_show_nothing():
    assert anomalies([*usual(4), made_run(4, rows=1)]) == []
    assert rows_trend([10, 200, 3000]).direction is Direction.STEADY
    assert trends([]) == []


def test_plain_noise_seldom_raises_an_alarm():
    noise = random.Random(7)
    runs = [made_run(day, rows=int(noise.gauss(1000, 150))) for day in range(1000)]
    assert len(anomalies(runs)) < 0.01 * len(runs)


def test_steady_growth_is_a_trend_and_no_anomaly():
    counts = [1000 + 100 * day for day in range(40)]
    assert anomalies(made_run(day, rows=rows) for day, rows in enumerate(counts)) == []
    counts[20] = 10**9
    assert (rows_trend(counts).direction, rows_trend(counts).slope) == (Direction.RISING, 100)
    assert rows_trend(counts[::-1]).direction is Direction.FALLING


def test_noise_and_tiny_drift_are_steady():
    assert {trend.direction for trend in trends(usual(30))} == {Direction.STEADY}
    assert rows_trend(range(10**6, 10**6 + 30)).direction is Direction.STEADY


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.integers(0, 10**12), max_size=15), st.randoms())
def test_the_order_that_runs_are_given_in_does_not_matter(counts, order):
    runs = [made_run(day, rows=rows) for day, rows in enumerate(counts)]
    mixed = order.sample(runs, len(runs))
    assert (trends(mixed), anomalies(mixed)) == (trends(runs), anomalies(runs))


def test_a_window_too_short_for_a_baseline_is_refused():
    with pytest.raises(DiagnosticError, match="window must be at least 5"):
        anomalies([], window=2)
