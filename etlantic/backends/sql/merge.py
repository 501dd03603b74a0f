"""Merge by key with plain UPDATE, INSERT and DELETE, so the target needs no unique index."""

from __future__ import annotations

import sqlalchemy as sa

from etlantic.backends.sql import tables
from etlantic.backends.sql.frames import Column
from etlantic.sdk import Code, Schema, WriteIntent, fault, quoted


def merge(
    connection: sa.Connection,
    target: sa.TableClause,
    staged: sa.TableClause,
    schema: Schema,
    intent: WriteIntent,
) -> int:
    """`staged` holds the batch, whose columns are `schema`. Returns how many rows changed."""
    names = [name for name in schema if name != intent.delete_when]
    target = tables.named(target.name, target.schema, names)
    batch = _one_per_key(connection, staged, intent)
    # Plain equality can use the target's index, and is enough where the batch has no null.
    matches = [
        tables.same(target.c[key], batch.c[key], connection.dialect.name, {schema[key]})
        if tables.count(connection, staged, staged.c[key].is_(None))
        else target.c[key] == batch.c[key]
        for key in intent.keys
    ]
    wins = list(matches)
    if order := intent.order_by:
        wins.append(sa.or_(target.c[order].is_(None), batch.c[order] >= target.c[order]))
    deletes: Column = sa.false()
    statements: list[sa.UpdateBase] = []
    if intent.delete_when:
        deletes = sa.func.coalesce(batch.c[intent.delete_when], sa.false(), type_=sa.Boolean)
        statements.append(target.delete().where(sa.exists().where(*wins, deletes)))
    if changed := {name: batch.c[name] for name in names if name not in intent.keys}:
        statements.append(target.update().where(*wins, ~deletes).values(changed))
    new = sa.select(*(batch.c[name] for name in names))
    new = new.where(~deletes, ~sa.exists().where(*matches))
    statements.append(target.insert().from_select(names, new))
    return sum(tables.change(connection, statement) for statement in statements)


def _one_per_key(
    connection: sa.Connection, staged: sa.TableClause, intent: WriteIntent
) -> sa.FromClause:
    keys = [staged.c[key] for key in intent.keys]
    repeated = sa.select(*keys).group_by(*keys).having(sa.func.count() > 1).subquery()
    if not (found := tables.count(connection, repeated)):
        return staged
    if intent.order_by is None:
        message = f"{found:,} values of {quoted(intent.keys)} occur in more than one row."
        raise fault(Code.UNDECIDABLE_ROWS, message, "Say which row wins, with order_by=.")
    newest = staged.c[intent.order_by].desc().nulls_last()
    rank = sa.func.row_number().over(partition_by=keys, order_by=newest).label("_etlantic_rank")
    ranked = sa.select(staged, rank).subquery()
    return sa.select(ranked).where(ranked.c[rank.name] == 1).subquery()
