"""The clauses of a merge, in SQL that both drivers read. The target is `t` and the batch `s`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from delta_plugin.names import quote
from etlantic.sdk import WriteIntent


@dataclass(frozen=True, slots=True)
class Clauses:
    """Running them twice changes no value, so a merge is safe to repeat."""

    match: str
    delete_if: str | None
    update_if: str | None
    insert_if: str | None
    values: Mapping[str, str]

    @classmethod
    def of(cls, intent: WriteIntent, columns: Iterable[str], stored: Iterable[str]) -> Clauses:
        match = " AND ".join(
            f"(t.{key} IS NOT DISTINCT FROM s.{key})" for key in map(quote, intent.keys)
        )
        newer = None
        if intent.order_by and intent.order_by in stored:
            order = quote(intent.order_by)
            newer = f"(t.{order} IS NULL OR s.{order} >= t.{order})"
        values = {quote(name): f"s.{quote(name)}" for name in columns if name != intent.delete_when}
        if intent.delete_when is None:
            return cls(match, None, newer, None, values)
        deletes = f"coalesce(s.{quote(intent.delete_when)}, false)"
        return cls(match, f"{deletes} AND {newer or 'true'}", newer, f"NOT {deletes}", values)
