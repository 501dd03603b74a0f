"""When to try again, and when to keep a result."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from etlantic.diagnostics import Code, fault, quoted

_RETRYABLE = ("transient", "permanent", "timeout")


@dataclass(frozen=True, slots=True, init=False)
class RetryPolicy:
    """A write whose outcome is unknown is never retried, whatever `retry_on` says."""

    attempts: int
    """In all, counting the first."""
    backoff: Literal["exponential", "fixed", "none"]
    retry_on: tuple[str, ...]
    delay: float
    """Seconds before the second attempt."""
    max_delay: float

    def __init__(
        self,
        attempts: int = 3,
        backoff: Literal["exponential", "fixed", "none"] = "exponential",
        retry_on: Collection[str] = ("transient",),
        delay: float = 1.0,
        max_delay: float = 60.0,
    ) -> None:
        kinds = tuple(sorted([retry_on] if isinstance(retry_on, str) else set(retry_on)))
        checks = {
            "attempts must be at least 1": attempts >= 1,
            "a delay cannot be negative": min(delay, max_delay) >= 0,
            "backoff must be 'exponential', 'fixed' or 'none'": backoff
            in ("exponential", "fixed", "none"),
            f"retry_on takes only {quoted(_RETRYABLE)}": set(kinds) <= set(_RETRYABLE),
        }
        if broken := [complaint for complaint, holds in checks.items() if not holds]:
            raise fault(Code.INVALID_ARGUMENT, f"RetryPolicy: {'; '.join(broken)}.")
        for name, value in zip(
            self.__slots__, (attempts, backoff, kinds, delay, max_delay), strict=True
        ):
            object.__setattr__(self, name, value)

    def pause_after(self, attempt: int) -> float:
        factor = {"none": 0, "fixed": 1, "exponential": 2 ** min(attempt - 1, 30)}[self.backoff]
        return float(min(self.delay * factor, self.max_delay))


class Persistence(StrEnum):
    EPHEMERAL = "ephemeral"
    WHEN_REUSED = "when_reused"
    CACHE = "cache"
    DURABLE = "durable"


@dataclass(frozen=True, slots=True)
class PersistencePolicy:
    """How long one output is kept. None of these publishes it: only a sink does."""

    mode: Persistence

    @classmethod
    def ephemeral(cls) -> PersistencePolicy:
        """Pass it on as the engine made it, which may mean computing it for each consumer."""
        return cls(Persistence.EPHEMERAL)

    @classmethod
    def when_reused(cls) -> PersistencePolicy:
        """Cache it if more than one node reads it."""
        return cls(Persistence.WHEN_REUSED)

    @classmethod
    def cache(cls) -> PersistencePolicy:
        """Compute it once, and keep it until the run ends."""
        return cls(Persistence.CACHE)

    @classmethod
    def durable(cls) -> PersistencePolicy:
        """Keep it in the profile's artifact folder, for runs with the same code and inputs."""
        return cls(Persistence.DURABLE)
