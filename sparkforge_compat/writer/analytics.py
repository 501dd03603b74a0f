"""SparkForge's analyses of log rows, under its keys. An "execution" is one step of one run.

The averages are plain summaries. What counts as a trend or an anomaly is the engine's judgement.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from operator import itemgetter
from statistics import fmean, stdev
from typing import Any

from etlantic import Anomaly, Direction, Metric, anomalies, trends
from sparkforge_compat.writer.runs import Row, grouped, runs_of, started

Report = dict[str, Any]

_RATES = "avg_validation_rate min_validation_rate max_validation_rate stddev_validation_rate"
_AVERAGES = "avg_execution_time avg_validation_rate"
_PHASE = f"execution_count {_AVERAGES} total_rows_written success_rate"
_DAILY_DROP = 10.0


def quality_trends(rows: Sequence[Row], days: int) -> Report:
    overall = _summary(rows, f"total_executions {_RATES}")
    counts = "total_executions high_quality_executions low_quality_executions"
    return {
        "analysis_period": _period(days),
        "daily_trends": _by(rows, "date", f"{counts} {_RATES} quality_score"),
        "overall_metrics": overall,
        "degradation_alerts": _alerts(rows),
        "quality_grade": _grade(overall["avg_validation_rate"]) if rows else "N/A",
    }


def execution_trends(rows: Sequence[Row], days: int) -> Report:
    counts = "daily_executions successful_executions failed_executions success_rate"
    volume = _by(rows, "date", f"{counts} avg_execution_time total_rows_written")
    times = "stddev_execution_time min_execution_time max_execution_time performance_grade"
    return {
        "analysis_period": _period(days),
        "volume_trends": volume,
        "phase_trends": _by(rows, "phase", _PHASE),
        "step_trends": _by(rows, "step", f"execution_count {_AVERAGES} {times}"),
        "trend_indicators": _indicators(volume),
    }


def quality_anomalies(rows: Sequence[Row]) -> Report:
    odd = {(found.run_id, found.step) for found in _rate_anomalies(rows)}
    flagged = [row for row in rows if (row["run_id"], row["step_name"]) in odd]
    names = {row["step_name"] for row in flagged}
    their_rows = [row for row in rows if row["step_name"] in names]
    steps = _by(their_rows, "step", f"execution_count {_RATES} anomaly_score")
    drops = _daily_drops(rows)
    score = min(len(flagged) + 0.8 * len(steps) + 1.2 * len(drops), 100.0)
    return {
        "validation_anomalies": [
            {
                "step": row["step_name"],
                **{name: row[name] for name in ("phase", "valid_rows", "invalid_rows")},
                "validation_rate": round(row["validation_rate"], 2),
                "timestamp": f"{started(row):%Y-%m-%d %H:%M:%S}",
            }
            for row in flagged
        ],
        "step_anomalies": steps,
        "temporal_anomalies": drops,
        "anomaly_summary": {
            "total_validation_anomalies": len(flagged),
            "total_step_anomalies": len(steps),
            "total_temporal_anomalies": len(drops),
            "overall_anomaly_score": round(score, 2),
        },
    }


def performance_report(rows: Sequence[Row]) -> Report:
    week = [row for row in rows if started(row) >= since(7)]
    counts = "total_executions successful_executions success_rate total_rows_written"
    return {
        "overall_statistics": _summary(rows, f"{counts} {_AVERAGES}"),
        "phase_statistics": _by(rows, "phase", _PHASE),
        "recent_performance": _by(week, "date", f"daily_executions {_AVERAGES}"),
        "generated_at": datetime.now().isoformat(),
    }


def slow_steps(rows: Sequence[Row]) -> Report:
    """The rows that took more than twice the average of those given."""
    limit = 2 * fmean(_times(rows))
    slow = [
        {
            "step": row.get("step_name", "unknown"),
            "execution_time": float(row["duration_secs"]),
            "validation_rate": float(row.get("validation_rate") or 0),
            "success": bool(row.get("success")),
        }
        for row in rows
        if (row.get("duration_secs") or 0) > limit
    ]
    return {
        "performance_anomalies": slow,
        "quality_anomalies": [],
        "anomaly_score": round(_percent(len(slow), len(rows)), 2),
        "total_anomalies": len(slow),
        "total_executions": len(rows),
    }


def data_quality(rows: Sequence[Row]) -> Report:
    failed = sum(not row.get("success", True) for row in rows)
    return {
        "is_valid": not failed,
        "total_rows": len(rows),
        "null_counts": {},
        "validation_issues": [f"{failed} failed executions"] if failed else [],
        "failed_executions": failed,
        "data_quality_score": round(100 - _percent(failed, len(rows)), 2),
    }


def since(days: int) -> datetime:
    return datetime.now().astimezone() - timedelta(days=days)


def _period(days: int) -> Report:
    start, end = (f"{since(back):%Y-%m-%d}" for back in (days, 0))
    return {"start_date": start, "end_date": end, "days_analyzed": days}


def _by(rows: Iterable[Row], label: str, keys: str) -> list[Report]:
    key: Callable[[Row], str] = itemgetter("step_name" if label == "step" else label)
    if label == "date":
        key = lambda row: f"{started(row):%Y-%m-%d}"  # noqa: E731
    groups = sorted(grouped(rows, key).items(), key=lambda group: group[0] or "")
    return [{label: name, **_summary(own, keys)} for name, own in groups]


def _summary(rows: Sequence[Row], keys: str) -> Report:
    rates = [row["validation_rate"] for row in rows if row["validation_rate"] is not None]
    succeeded = sum(bool(row["success"]) for row in rows)
    facts: Report = {
        **dict.fromkeys(("total_executions", "daily_executions", "execution_count"), len(rows)),
        **_spread("validation_rate", rates or [0.0]),
        **_spread("execution_time", _times(rows)),
        "successful_executions": succeeded,
        "failed_executions": len(rows) - succeeded,
        "success_rate": round(_percent(succeeded, len(rows)), 2),
        "high_quality_executions": sum(rate >= 95 for rate in rates),
        "low_quality_executions": sum(rate < 80 for rate in rates),
        "total_rows_written": sum(row["rows_written"] or 0 for row in rows),
    }
    rate, unsteadiness = facts["avg_validation_rate"], facts["stddev_validation_rate"]
    facts |= {
        "quality_score": _grade(rate),
        "anomaly_score": round(min(100 - rate + 2 * unsteadiness, 100.0), 2),
        "performance_grade": _pace(facts["avg_execution_time"], facts["stddev_execution_time"]),
    }
    return {key: facts[key] for key in keys.split()}


def _spread(name: str, values: Sequence[float]) -> Report:
    deviation = stdev(values) if len(values) > 1 else 0.0
    found = {"avg": fmean(values), "min": min(values), "max": max(values), "stddev": deviation}
    return {f"{kind}_{name}": round(value, 2) for kind, value in found.items()}


def _times(rows: Sequence[Row]) -> list[float]:
    return [row.get("duration_secs") or 0.0 for row in rows] or [0.0]


def _percent(part: int, whole: int) -> float:
    return part / whole * 100 if whole else 0.0


def _grade(rate: float) -> str:
    return "A" if rate >= 95 else "B" if rate >= 90 else "C" if rate >= 80 else "D"


def _pace(seconds: float, deviation: float) -> str:
    if seconds < 120 and deviation < 60:
        return "A" if seconds < 60 and deviation < 30 else "B"
    return "C" if seconds < 300 else "D"


def _rate_anomalies(rows: Sequence[Row]) -> list[Anomaly]:
    return [found for found in anomalies(runs_of(rows, "")) if found.metric is Metric.PASS_RATE]


def _alerts(rows: Sequence[Row]) -> list[Report]:
    """Steps whose pass rate is sinking, or dropped in the latest run."""
    runs = runs_of(rows, "")
    latest = max(runs, key=lambda run: run.started_at, default=None)
    drops = [
        (str(found), found.expected - found.value)
        for found in _rate_anomalies(rows)
        if latest and found.run_id == latest.run_id
    ]
    drops += [
        (str(trend), -trend.slope * (trend.runs - 1))
        for trend in trends(runs)
        if trend.metric is Metric.PASS_RATE and trend.direction is Direction.FALLING
    ]
    return [
        {"type": "quality_degradation", "message": text, "severity": _severity(drop)}
        for text, drop in drops
    ]


def _severity(drop: float) -> str:
    return "high" if drop > 0.1 else "medium" if drop > 0.05 else "low"


def _daily_drops(rows: Sequence[Row]) -> list[Report]:
    days = [(day["date"], day["avg_validation_rate"]) for day in _by(rows, "date", _RATES)]
    return [
        {
            "date": date,
            "daily_avg_validation_rate": rate,
            "prev_avg_validation_rate": before,
            "quality_change": round(rate - before, 2),
        }
        for (_, before), (date, rate) in pairwise(days)
        if before - rate > _DAILY_DROP
    ]


def _indicators(days: Sequence[Report]) -> Report:
    """The latest day against the average of the days before."""
    volume = success = "insufficient_data"
    count, usual_count, rate, usual_rate = 0, 0.0, 0.0, 0.0
    if len(days) > 1:
        count, rate = days[-1]["daily_executions"], days[-1]["success_rate"]
        usual_count = fmean(day["daily_executions"] for day in days[:-1])
        usual_rate = fmean(day["success_rate"] for day in days[:-1])
        volume = _heading(count - usual_count, usual_count / 10, "increasing", "decreasing")
        success = _heading(rate - usual_rate, 2, "improving", "declining")
    return {
        "execution_volume_trend": volume,
        "success_rate_trend": success,
        "recent_executions": count,
        "historical_avg_executions": round(usual_count, 2),
        "recent_success_rate": rate,
        "historical_success_rate": round(usual_rate, 2),
    }


def _heading(change: float, margin: float, up: str, down: str) -> str:
    return "stable" if abs(change) <= margin else up if change > 0 else down
