"""The writer's account of its own writes."""

from __future__ import annotations

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from sparkforge_compat.writer.models import WriterMetrics


class Monitor:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.reset()

    def reset(self) -> None:
        self.metrics = WriterMetrics(
            total_writes=0,
            successful_writes=0,
            failed_writes=0,
            total_duration_secs=0.0,
            avg_write_duration_secs=0.0,
            total_rows_written=0,
            memory_usage_peak_mb=0.0,
        )

    @contextmanager
    def operation(self) -> Iterator[dict[str, Any]]:
        """One write's metrics. The block sets `rows_written`; the rest are set as it ends."""
        start = time.perf_counter()
        facts: dict[str, Any] = {"operation_id": str(uuid.uuid4()), "success": False}
        facts |= {"rows_written": 0, "error_message": None}
        try:
            yield facts
            facts["success"] = True
        finally:
            facts["duration_secs"] = time.perf_counter() - start
            facts["memory_usage_mb"] = memory_usage()["used_mb"]
            facts["timestamp"] = datetime.now().isoformat()
            self._count(facts)

    def violations(self, operation: dict[str, Any]) -> list[str]:
        rate = self.metrics["successful_writes"] / max(self.metrics["total_writes"], 1) * 100
        broken = {
            "Operation duration exceeded 5 minutes": operation["duration_secs"] > 300,
            "Memory usage exceeded 8GB": operation["memory_usage_mb"] > 8192,
            f"Success rate below 95%: {rate:.1f}%": rate < 95,
        }
        return [text for text, found in broken.items() if found]

    def _count(self, facts: dict[str, Any]) -> None:
        with self._lock:
            totals = self.metrics
            totals["total_writes"] += 1
            totals["successful_writes" if facts["success"] else "failed_writes"] += 1
            totals["total_rows_written"] += facts["rows_written"]
            totals["total_duration_secs"] += facts["duration_secs"]
            average = totals["total_duration_secs"] / totals["total_writes"]
            totals["avg_write_duration_secs"] = average
            peak = max(totals["memory_usage_peak_mb"], facts["memory_usage_mb"])
            totals["memory_usage_peak_mb"] = peak


def memory_usage() -> dict[str, Any]:
    """The machine's memory; zeros if psutil is not installed."""
    memory = import_module("psutil").virtual_memory() if find_spec("psutil") else None
    sizes = {name: getattr(memory, name, 0) / 2**20 for name in ("total", "available", "used")}
    return {
        **{f"{name}_mb": round(size, 2) for name, size in sizes.items()},
        "percentage": getattr(memory, "percent", 0.0),
        "spark_memory": {},
        "psutil_available": memory is not None,
    }
