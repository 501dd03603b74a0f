"""What a quality gate checks, and what it does about it."""

from __future__ import annotations

from dataclasses import dataclass

from etlantic.transform.expr import Expr

FAILED_RULES = "_failed_rules"
"""The column of a gate's invalid output that names the rules which each row broke."""


@dataclass(frozen=True, slots=True)
class Rule:
    """A row passes when `check` is true. A null outcome is a rejection."""

    name: str
    check: Expr
    column: str | None = None
    """The column that the rule is about, which the frame must have."""


@dataclass(frozen=True, slots=True)
class QualityPolicy:
    name: str
    min_pass_rate: float = 1.0
    """A fraction. No rows at all count as a rate of 1."""
    hint: str | None = None
    """Tells the reader of a failure where this threshold is set."""

    def accepts(self, rows: int, invalid: int) -> bool:
        # The margin keeps 29 of 100 from failing a threshold of 29 / 100 by a rounding error.
        return rows == 0 or (rows - invalid) / rows >= self.min_pass_rate - 1e-15


@dataclass(frozen=True, slots=True)
class QualityAction:
    stops: bool
    """Whether a pass rate below the policy's threshold fails the gate, or only warns."""
    keeps_invalid: bool
    """Whether invalid rows go on with the valid ones."""

    @classmethod
    def fail(cls, *, keep_invalid: bool = False) -> QualityAction:
        """Fail below the threshold. At or above it, invalid rows are dropped unless kept."""
        return cls(stops=True, keeps_invalid=keep_invalid)

    @classmethod
    def drop(cls) -> QualityAction:
        """Drop invalid rows, and only warn below the threshold."""
        return cls(stops=False, keeps_invalid=False)

    @classmethod
    def warn(cls) -> QualityAction:
        """Pass every row on, and warn below the threshold."""
        return cls(stops=False, keeps_invalid=True)
