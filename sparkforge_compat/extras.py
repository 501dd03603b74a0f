"""The step keywords that SparkForge does not have, and what they are in the engine's terms."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, TypedDict

from etlantic import DiagnosticError, IncrementalStrategy, RetryPolicy, WriteIntent
from etlantic.sdk import did_you_mean
from sparkforge_compat.errors import ValidationError


class StepKeywords(TypedDict, total=False):
    tags: str | Collection[str]
    retry: int | RetryPolicy | None


class TableKeywords(StepKeywords, total=False):
    merge_keys: str | Sequence[str] | None
    partition_by: str | Sequence[str] | None
    cluster_by: str | Sequence[str] | None
    table_properties: Mapping[str, object] | None
    allow_new_columns: bool | None


class SilverKeywords(TableKeywords, total=False):
    overlap: str | timedelta | float | None


_COLUMN_LISTS = ("merge_keys", "partition_by", "cluster_by")


@dataclass(frozen=True)
class Extras:
    tags: tuple[str, ...] = ()
    retry: RetryPolicy | None = None
    merge_keys: tuple[str, ...] = ()
    partition_by: tuple[str, ...] = ()
    cluster_by: tuple[str, ...] = ()
    table_properties: Mapping[str, object] = field(default_factory=dict)
    allow_new_columns: bool | None = None
    overlap: str | timedelta | float | None = None
    description: str | None = field(default=None, compare=False)

    @classmethod
    def of(
        cls,
        given: Mapping[str, Any],
        allowed: type = SilverKeywords,
        description: str | None = None,
    ) -> Extras:
        """From a builder method's keywords, which are those of `allowed`."""
        known = allowed.__annotations__
        if unknown := sorted(given.keys() - known.keys()):
            hint = did_you_mean(unknown[0], known) or ""
            raise TypeError(f"Unexpected keyword argument '{unknown[0]}'. {hint}".strip())
        return cls(
            **{name: names(name, given.get(name)) for name in ("tags", *_COLUMN_LISTS)},
            retry=_retry(given.get("retry")),
            table_properties=_properties(given.get("table_properties")),
            allow_new_columns=given.get("allow_new_columns"),
            overlap=given.get("overlap"),
            description=description,
        )

    def under(self, builder: Extras) -> Extras:
        """With the builder's values where the step has none."""
        evolve = self.allow_new_columns
        return replace(
            self,
            retry=self.retry or builder.retry,
            table_properties={**builder.table_properties, **self.table_properties},
            allow_new_columns=builder.allow_new_columns if evolve is None else evolve,
        )

    def problem(self, columns: Collection[str], watermarked: bool) -> str | None:
        """`columns` are those that the table will have."""
        for keyword in _COLUMN_LISTS:
            for name in getattr(self, keyword):
                if name not in columns:
                    hint = did_you_mean(name, columns) or "Only columns with rules are written."
                    return f"{keyword} names '{name}', which the table will not have. {hint}"
        if self.partition_by and self.cluster_by:
            return "A table takes partition_by or cluster_by, not both"
        if self.overlap is None:
            return None
        if not (watermarked and self.merge_keys):
            needed = "merge_keys, a watermark_col and its bronze's incremental_col"
            return f"overlap reads some rows again, so it needs {needed}"
        try:
            IncrementalStrategy.watermark("", overlap=self.overlap)
        except DiagnosticError as error:
            return str(error)
        return None

    def write(self, *, appends: bool, newer: str | None) -> WriteIntent | None:
        """How an incremental run writes, if not in the usual way."""
        evolve = bool(self.allow_new_columns)
        if self.merge_keys:
            return WriteIntent.merge(self.merge_keys, order_by=newer, evolve=evolve)
        return WriteIntent.append(evolve=True) if appends and evolve else None


def names(keyword: str, value: object) -> tuple[str, ...]:
    """One name, or several."""
    listed = (value,) if isinstance(value, str) else value or ()
    if not (isinstance(listed, Collection) and all(n and isinstance(n, str) for n in listed)):
        raise ValidationError(f"{keyword} must be a name or a list of names, not {value!r}")
    return tuple(sorted(listed) if isinstance(listed, set | frozenset) else dict.fromkeys(listed))


def _retry(value: object) -> RetryPolicy | None:
    if value is None or isinstance(value, RetryPolicy):
        return value
    if type(value) is not int or value < 0:
        raise ValidationError(f"retry must be a number of retries or a RetryPolicy, not {value!r}")
    return RetryPolicy(attempts=value + 1)


def _properties(value: object) -> dict[str, object]:
    if not isinstance(value, Mapping | None):
        raise ValidationError(f"table_properties must be a dictionary, not {value!r}")
    return dict(value or {})
