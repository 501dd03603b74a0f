"""SparkForge's console logger."""

from __future__ import annotations

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partialmethod
from typing import Any

_FORMAT = "%(asctime)s - %(name)s - %(levelname)s - %(message)s"


class _Stdout(logging.StreamHandler):  # type: ignore[type-arg]
    """Writes to whatever `sys.stdout` is now; a notebook changes it from cell to cell."""

    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stdout
        super().emit(record)


class PipelineLogger:
    """Its handlers are its own, so making a second logger never silences the first."""

    def __init__(
        self,
        name: str = "PipelineRunner",
        level: int = logging.INFO,
        log_file: str | None = None,
        verbose: bool = True,
    ) -> None:
        self.name, self.level, self.log_file, self.verbose = name, level, log_file, verbose
        self.logger = logging.Logger(name, level)
        self.logger.parent = logging.getLogger(name)
        self.logger.addHandler(logging.NullHandler())
        self._timers: dict[str, float] = {}
        if verbose:
            self._add(_Stdout(), "%H:%M:%S")
        if log_file:
            self._add(logging.FileHandler(log_file, encoding="utf-8"), "%Y-%m-%d %H:%M:%S")

    def _add(self, handler: logging.Handler, date_format: str) -> None:
        handler.setFormatter(logging.Formatter(_FORMAT, date_format))
        self.add_handler(handler)

    def _log(self, level: int, message: str, **details: Any) -> None:
        listed = ", ".join(f"{key}={value}" for key, value in details.items())
        self.logger.log(level, f"{message} ({listed})" if listed else message)

    debug = partialmethod(_log, logging.DEBUG)
    info = partialmethod(_log, logging.INFO)
    warning = partialmethod(_log, logging.WARNING)
    error = partialmethod(_log, logging.ERROR)
    critical = partialmethod(_log, logging.CRITICAL)

    def step_start(self, step_type: str, step_name: str) -> None:
        self.info(f"Starting {step_type.upper()} step: {step_name}")

    def step_complete(
        self,
        step_type: str,
        step_name: str,
        duration: float,
        rows_processed: int = 0,
        rows_written: int = 0,
        invalid_rows: int = 0,
        validation_rate: float = 100.0,
    ) -> None:
        self.info(
            f"Completed {step_type.upper()} step: {step_name} ({duration:.2f}s) - "
            f"{rows_processed} rows processed, {rows_written} rows written, "
            f"{invalid_rows} invalid, {validation_rate:.1f}% valid"
        )

    def start_timer(self, timer_name: str) -> None:
        self._timers[timer_name] = time.perf_counter()

    def get_timer_duration(self, timer_name: str) -> float:
        started = self._timers.get(timer_name)
        return 0.0 if started is None else time.perf_counter() - started

    def stop_timer(self, timer_name: str) -> float:
        seconds = self.get_timer_duration(timer_name)
        if self._timers.pop(timer_name, None) is None:
            self.warning(f"No timer named '{timer_name}' is running")
        return seconds

    @contextmanager
    def time_operation(self, operation_name: str) -> Iterator[None]:
        self.start_timer(operation_name)
        try:
            yield
        finally:
            self.info(f"Operation '{operation_name}' took {self.stop_timer(operation_name):.2f}s")

    @contextmanager
    def log_context(self, context_name: str) -> Iterator[None]:
        self.info(f"Starting: {context_name}")
        try:
            yield
        except Exception as error:
            self.error(f"Failed: {context_name}", error=error)
            raise
        self.info(f"Completed: {context_name}")

    def set_level(self, level: int) -> None:
        self.level = level
        self.logger.setLevel(level)
        vars(self.logger)["_cache"].clear()  # The manager clears this only for loggers it made.

    def add_handler(self, handler: logging.Handler) -> None:
        self.logger.addHandler(handler)

    def remove_handler(self, handler: logging.Handler) -> None:
        self.logger.removeHandler(handler)

    def clear_handlers(self) -> None:
        self.logger.handlers[:] = [logging.NullHandler()]

    def close(self) -> None:
        for handler in self.logger.handlers:
            handler.close()
        self.clear_handlers()
