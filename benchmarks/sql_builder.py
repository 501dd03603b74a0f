"""Time one SQL pipeline under SparkForge, under ours and by hand, on a throwaway PostgreSQL.

    SPARKFORGE_SRC=path/to/sparkforge/src python -m benchmarks.sql_builder --rows 1000000

Each contender runs in a process of its own, so that its peak memory is its own.
"""

import argparse
import logging
import os
import subprocess
import sys

import sqlalchemy as sa
from sqlalchemy.orm import Session, declarative_base

from benchmarks.harness import apart, heading, measure, require_equal, row
from tests.support.postgres import postgres_server

Base = declarative_base()


class Columns:
    id = sa.Column(sa.Integer, primary_key=True)
    customer = sa.Column(sa.String)
    amount = sa.Column(sa.Integer)
    placed_at = sa.Column(sa.DateTime)


class Order(Columns, Base):
    __tablename__ = "orders"


class Clean(Columns, Base):
    __tablename__ = "clean"


class Total(Base):
    __tablename__ = "totals"
    customer = sa.Column(sa.String, primary_key=True)
    amount = sa.Column(sa.BigInteger)


FILL = """
INSERT INTO orders SELECT n, CASE WHEN n % 100 > 0 THEN 'c' || n % 1009 END, n % 500,
    timestamp '2026-01-01' + n * interval '1 second' FROM generate_series(1, {rows}) n;
VACUUM ANALYZE orders
"""
BY_HAND = """
CREATE TABLE clean (LIKE orders INCLUDING INDEXES);
INSERT INTO clean SELECT * FROM orders WHERE customer IS NOT NULL AND amount >= 0;
CREATE TABLE totals AS SELECT customer, sum(amount) AS amount FROM clean GROUP BY customer
"""
DIGESTS = ";".join(
    f"SELECT count(*), sum(hashtext(t::text)) FROM {name} t" for name in ("clean", "totals")
)


def totals(session, silvers):
    amount = sa.func.sum(Clean.amount).label("amount")
    return silvers["clean"].with_entities(Clean.customer, amount).group_by(Clean.customer)


def with_builder(session, name):
    if name == "sparkforge":
        sys.path.insert(0, os.environ["SPARKFORGE_SRC"])
    from sql_pipeline_builder import SqlPipelineBuilder

    assert SqlPipelineBuilder.__module__.startswith("sparkforge_compat") == (name == "ours")
    logging.disable(logging.WARNING)
    builder = SqlPipelineBuilder(session=session, schema="public", verbose=False)
    builder.with_bronze_rules(
        name="orders",
        rules={"customer": [Order.customer.is_not(None)]},
        incremental_col="placed_at",
    )
    builder.add_silver_transform(
        name="clean",
        source_bronze="orders",
        transform=lambda session, orders, silvers: orders,
        rules={"amount": [Order.amount >= 0]},
        table_name="clean",
        watermark_col="placed_at",
        model_class=Clean,
    )
    builder.add_gold_transform(
        name="totals",
        transform=totals,
        rules={"customer": [Clean.customer.is_not(None)]},
        table_name="totals",
        source_silvers=["clean"],
        model_class=Total,
    )
    pipeline = builder.to_pipeline()

    def load():
        result = pipeline.run_initial_load(bronze_sources={"orders": session.query(Order)})
        assert result.success, [step.error_message for step in result.step_results]

    return load


def contend(name, url):
    with Session(sa.create_engine(url)) as session:
        by_hand = name == "by_hand"
        load = (
            (lambda: session.execute(sa.text(BY_HAND))) if by_hand else with_builder(session, name)
        )
        return measure(lambda: (load(), session.commit()), repeats=0)


def compare(server, rows, names, limit):
    server = server.new_database()
    Order.__table__.create(sa.create_engine(server.url, poolclass=sa.NullPool))
    server.sql(FILL.format(rows=rows))
    digests = []
    for name in names:
        server.sql("DROP TABLE IF EXISTS clean, totals, _etlantic_state; CHECKPOINT")
        try:
            row(f"{rows:,}", name, apart(contend, name, server.url, limit=limit))
        except subprocess.TimeoutExpired:
            row(f"{rows:,}", name, f"not done after {limit} s")
            continue
        digests.append(server.sql(DIGESTS))
    require_equal("The tables", *digests)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--limit", type=int, help="give up on a contender after these seconds")
    options = parser.parse_args()
    heading("Rows", "Contender", "Cost")
    names = ["ours", "by_hand", *["sparkforge"] * ("SPARKFORGE_SRC" in os.environ)]
    with postgres_server(durable=True) as server:
        for rows in options.rows:
            compare(server, rows, names, options.limit)


if __name__ == "__main__":
    main()
