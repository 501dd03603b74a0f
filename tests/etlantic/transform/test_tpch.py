"""Six TPC-H queries, written portably over generated data, against DuckDB's standard SQL."""

import random
from datetime import date, timedelta
from decimal import Decimal
from functools import cache
from inspect import signature

import pytest

from etlantic.runtime.portable import apply
from etlantic.sdk import arrow
from etlantic.testing.portable import assert_same_rows
from etlantic.transform import functions as F
from etlantic.transform import portable

pytestmark = pytest.mark.only("embedded")
c = F.col
NET = c("l_extendedprice") * (1 - c("l_discount"))
REVENUE = F.sum(NET).alias("revenue")
SQL_NET = "l_extendedprice * (1 - l_discount)"


@cache
def tables():
    pick = random.Random(7)

    def money(low, high):
        return Decimal(pick.randint(low, high)).scaleb(-2)

    region = [{"r_regionkey": key, "r_name": name} for key, name in enumerate(["ASIA", "EUROPE"])]
    nation = [{"n_nationkey": key, "n_name": f"N{key}", "n_regionkey": key % 2} for key in range(6)]
    supplier = [{"s_suppkey": key, "s_nationkey": key % 6} for key in range(20)]
    customer = [
        {
            "c_custkey": key,
            "c_nationkey": pick.randrange(6),
            "c_acctbal": money(0, 99999),
            **{f"c_{name}": f"{name} {key}" for name in ("name", "address", "phone", "comment")},
            "c_mktsegment": pick.choice(["BUILDING", "MACHINERY"]),
        }
        for key in range(100)
    ]
    orders = [
        {
            "o_orderkey": key,
            "o_custkey": pick.randrange(100),
            "o_shippriority": 0,
            "o_orderdate": date(1993, 1, 1) + timedelta(pick.randrange(2100)),
            "o_totalprice": money(1000, 50_000_000),
        }
        for key in range(1000)
    ]
    lineitem = [
        {
            "l_orderkey": order["o_orderkey"],
            "l_suppkey": pick.randrange(20),
            "l_quantity": money(100, 7000),
            "l_extendedprice": money(1000, 9_000_000),
            "l_discount": money(0, 10),
            "l_tax": money(0, 8),
            "l_returnflag": pick.choice("ANR"),
            "l_linestatus": pick.choice("OF"),
            "l_shipdate": order["o_orderdate"] + timedelta(pick.randint(1, 121)),
        }
        for order in orders
        for _ in range(pick.randint(1, 7))
    ]
    rows = {"region": region, "nation": nation, "supplier": supplier, "customer": customer}
    rows |= {"orders": orders, "lineitem": lineitem}
    found = {name: arrow.from_rows(each) for name, each in rows.items()}
    return {
        name: arrow.table(
            table,
            {
                n: "decimal(15,2)" if "decimal" in t else t
                for n, t in arrow.from_schema(table.schema).items()
            },
        )
        for name, table in found.items()
    }


def q1(lineitem):
    """SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice), sum(NET),
    sum(NET * (1 + l_tax)), avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
    FROM lineitem WHERE l_shipdate <= DATE '1998-12-01' - INTERVAL 90 DAY
    GROUP BY 1, 2 ORDER BY 1, 2"""
    keys = ["l_returnflag", "l_linestatus"]
    charge = F.sum(NET * (1 + c("l_tax"))).alias("charge")
    sums = [F.sum("l_quantity"), F.sum("l_extendedprice"), REVENUE, charge]
    means = [F.avg(name) for name in ("l_quantity", "l_extendedprice", "l_discount")]
    shipped = lineitem.filter(c("l_shipdate") <= F.date_sub(F.lit(date(1998, 12, 1)), 90))
    return shipped.groupBy(keys).agg(*sums, *means, F.count("*")).orderBy(keys)


def sales(customer, orders, lineitem):
    placed = customer.join(orders, c("c_custkey") == c("o_custkey"))
    return placed.join(lineitem, c("l_orderkey") == c("o_orderkey"))


def q3(customer, orders, lineitem):
    """SELECT l_orderkey, o_orderdate, o_shippriority, sum(NET) AS revenue
    FROM customer, orders, lineitem WHERE c_mktsegment = 'BUILDING' AND c_custkey = o_custkey
    AND l_orderkey = o_orderkey AND o_orderdate < DATE '1995-03-15'
    AND l_shipdate > DATE '1995-03-15' GROUP BY 1, 2, 3
    ORDER BY revenue DESC, o_orderdate LIMIT 10"""
    return (
        sales(customer.filter(c("c_mktsegment") == "BUILDING"), orders, lineitem)
        .filter((c("o_orderdate") < "1995-03-15") & (c("l_shipdate") > "1995-03-15"))
        .groupBy("l_orderkey", "o_orderdate", "o_shippriority")
        .agg(REVENUE)
        .orderBy(F.desc("revenue"), "o_orderdate")
        .limit(10)
    )


def q5(customer, orders, lineitem, supplier, nation, region):
    """SELECT n_name, sum(NET) AS revenue FROM customer, orders, lineitem, supplier, nation, region
    WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND l_suppkey = s_suppkey
    AND c_nationkey = s_nationkey AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey
    AND r_name = 'ASIA' AND o_orderdate >= DATE '1994-01-01' AND o_orderdate < DATE '1995-01-01'
    GROUP BY 1 ORDER BY revenue DESC"""
    return (
        sales(customer, orders.filter(F.year("o_orderdate") == 1994), lineitem)
        .join(supplier, [c("l_suppkey") == c("s_suppkey"), c("c_nationkey") == c("s_nationkey")])
        .join(nation, c("s_nationkey") == c("n_nationkey"))
        .join(region.filter(c("r_name") == "ASIA"), c("n_regionkey") == c("r_regionkey"), "semi")
        .groupBy("n_name")
        .agg(REVENUE)
        .orderBy(F.desc("revenue"))
    )


def q6(lineitem):
    """SELECT sum(l_extendedprice * l_discount) FROM lineitem WHERE l_shipdate >= DATE '1994-01-01'
    AND l_shipdate < DATE '1995-01-01' AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24"""
    wanted = c("l_discount").between(0.05, 0.07) & (c("l_quantity") < 24)
    kept = lineitem.filter(c("l_shipdate").between("1994-01-01", "1994-12-31") & wanted)
    return kept.select(F.sum(c("l_extendedprice") * c("l_discount")).alias("revenue"))


def q10(customer, orders, lineitem, nation):
    """SELECT c_custkey, c_name, c_acctbal, n_name, c_address, c_phone, c_comment,
    sum(NET) AS revenue FROM customer, orders, lineitem, nation WHERE c_custkey = o_custkey
    AND l_orderkey = o_orderkey AND o_orderdate >= DATE '1993-10-01'
    AND o_orderdate < DATE '1994-01-01' AND l_returnflag = 'R' AND c_nationkey = n_nationkey
    GROUP BY ALL ORDER BY revenue DESC LIMIT 20"""
    return (
        sales(customer, orders, lineitem.filter(c("l_returnflag") == "R"))
        .filter((F.year("o_orderdate") == 1993) & (F.quarter("o_orderdate") == 4))
        .join(nation, c("c_nationkey") == c("n_nationkey"))
        .groupBy("c_custkey", "c_name", "c_acctbal", "n_name", "c_address", "c_phone", "c_comment")
        .agg(REVENUE)
        .orderBy(F.desc("revenue"))
        .limit(20)
    )


def q18(customer, orders, lineitem):
    """SELECT c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, sum(l_quantity)
    FROM customer, orders, lineitem WHERE o_orderkey IN
    (SELECT l_orderkey FROM lineitem GROUP BY 1 HAVING sum(l_quantity) > 300)
    AND c_custkey = o_custkey AND o_orderkey = l_orderkey
    GROUP BY ALL ORDER BY o_totalprice DESC, o_orderdate LIMIT 100"""
    large = lineitem.groupBy("l_orderkey").agg(F.sum("l_quantity").alias("q")).filter(c("q") > 300)
    return (
        sales(customer, orders.join(large, c("o_orderkey") == c("l_orderkey"), "semi"), lineitem)
        .groupBy("c_name", "c_custkey", "o_orderkey", "o_orderdate", "o_totalprice")
        .sum("l_quantity")
        .orderBy(F.desc("o_totalprice"), "o_orderdate")
        .limit(100)
    )


@pytest.mark.parametrize("query", [q1, q3, q5, q6, q10, q18])
def test_the_answer_is_that_of_the_sql_in_the_docstring(engine, query):
    import duckdb

    frames = {name: engine.from_arrow(tables()[name]) for name in signature(query).parameters}
    found = engine.to_arrow(apply(portable(query), engine, frames)["result"]).read_all()
    with duckdb.connect() as connection:
        for name, table in tables().items():
            connection.register(name, table)
        rows = connection.execute(query.__doc__.replace("NET", SQL_NET)).fetchall()
    assert rows
    expected = [dict(zip(found.column_names, row, strict=True)) for row in rows]
    assert_same_rows(found.to_pylist(), expected, ordered=True)
