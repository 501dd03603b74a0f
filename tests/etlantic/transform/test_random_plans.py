"""Random well-typed plans give the interpreter's rows."""

from datetime import date
from decimal import Decimal

from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis import strategies as st

from etlantic.testing.portable import Table, interpret, run_portable
from etlantic.testing.portable.values import FAILURES
from etlantic.transform import Portable, Window
from etlantic.transform import functions as F

VALUES = {
    "bigint": st.integers(-4, 4),
    "double": st.sampled_from([-2.5, -0.25, 0.0, 0.5, 3.0, 1024.75]),
    "decimal(6,2)": st.sampled_from(["-1.50", "0.00", "0.05", "12.25"]).map(Decimal),
    "string": st.sampled_from(["", "a", "B", " é ", "ß%", "12"]),
    "boolean": st.booleans(),
    "date": st.sampled_from([date(1969, 12, 31), date(2024, 1, 31), date(2024, 2, 29)]),
}
INT, FLOAT, MONEY, TEXT, FLAG, DAY = VALUES
COLUMNS = dict(zip(VALUES, "nxmsfd", strict=True))
SCHEMA = {name: type_ for type_, name in COLUMNS.items()}
MAKERS = {
    INT: [
        (lambda a, b: a + b, INT, INT),
        (lambda a, b: a * -b, INT, INT),
        (lambda a, b: F.when(b != 0, a % b), INT, INT),
        (F.length, TEXT),
        (F.floor, FLOAT),
        (F.datediff, DAY, DAY),
        (lambda a: a.try_cast("bigint"), TEXT),
        (lambda a: a.cast("bigint"), MONEY),
    ],
    FLOAT: [
        (lambda a, b: a - b, FLOAT, INT),
        (lambda a, b: a / F.nullif(b, F.lit(0)), FLOAT, INT),
        (F.round, FLOAT),
    ],
    MONEY: [(lambda a, b: (a * b).try_cast(MONEY), MONEY, MONEY), (F.abs, MONEY)],
    TEXT: [
        (F.upper, TEXT),
        (F.trim, TEXT),
        (lambda a, b: F.concat_ws("-", a, b), TEXT, INT),
        (lambda a, b: F.substr(a, F.abs(b), 2), TEXT, INT),
    ],
    FLAG: [
        *[(lambda a, b: a <= b, type_, type_) for type_ in (INT, MONEY, TEXT, DAY)],
        (lambda a, b: a.eqNullSafe(b), INT, INT),
        (lambda a, b: a & ~b, FLAG, FLAG),
        (lambda a, b: a | b, FLAG, FLAG),
        (F.contains, TEXT, TEXT),
        (lambda a: a.isin(1, 2), INT),
    ],
    DAY: [(F.add_months, DAY, INT), (lambda a: F.trunc(a, "month"), DAY)],
}


@st.composite
def expressions(draw, type_, depth=2):
    if not depth or not draw(st.integers(0, 4)):
        return F.col(COLUMNS[type_]) if draw(st.integers(0, 4)) < 4 else F.lit(draw(VALUES[type_]))
    shared = [
        (F.coalesce, type_, type_),
        (lambda c, a, b: F.when(c, a).otherwise(b), FLAG, type_, type_),
    ]
    make, *kinds = draw(st.sampled_from(MAKERS[type_] + shared))
    return make(*(draw(expressions(kind, depth - 1)) for kind in kinds))


@st.composite
def steps(draw):
    """Each keeps the columns and their types. Sorting by all exact columns leaves no real tie."""
    type_ = draw(st.sampled_from(list(VALUES)))
    name, value, condition = COLUMNS[type_], draw(expressions(type_)), draw(expressions(FLAG))
    key = draw(st.sampled_from("nsfd"))
    direction = draw(st.sampled_from([F.asc, F.desc, F.asc_nulls_last, F.desc_nulls_first]))
    order = [direction(column) for column in "nmsfdx"]
    how = draw(st.sampled_from(["inner", "left", "right", "full", "semi", "anti"]))
    null_safe, start = draw(st.booleans()), draw(st.integers(-2, 1))
    window = Window.partitionBy(key).orderBy(order).rowsBetween(start, start + 1)
    totals = {"n": F.count_distinct("s"), "x": F.avg("x"), "m": F.max("m"), "s": F.min("s")}
    totals |= {"f": F.max("f"), "d": F.min("d")}

    def joined(t):
        other = t.select(F.col(key).alias("k"), F.col("n").alias("w"))
        on = (F.col(key) == F.col("k")) & (condition | (F.col("n") < F.col("w")))
        return t.join(other, on, how, null_safe=null_safe).select(*SCHEMA)

    return draw(
        st.sampled_from(
            [
                lambda t: t.withColumn(name, value.cast(type_)),
                lambda t: t.withColumn(name, value.cast(type_)).distinct(),
                lambda t: t.filter(condition).unionByName(t),
                lambda t: t.orderBy(order).dropDuplicates([key]).limit(3),
                lambda t: t.groupBy(key).agg(*(v.alias(n) for n, v in totals.items() if n != key)),
                lambda t: t.withColumn("n", F.sum("n").over(window)),
                joined,
            ]
        )
    )


ROWS = st.lists(
    st.tuples(*(st.one_of(v, v, st.none()) for v in VALUES.values())), min_size=3, max_size=6
)


def test_random_plans_agree_with_the_interpreter(engine, setup):
    @settings(
        max_examples=10 if setup != "embedded" else 20 if engine.name == "pyspark" else 40,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(ROWS, st.lists(steps(), min_size=1, max_size=3))
    def check(rows, plan):
        def build(t):
            for step in plan:
                t = step(t)
            return t

        table = Table(SCHEMA, rows)
        try:
            interpret(
                Portable(build, "plan", {"t": None}).program({"t": SCHEMA}), {"t": table.dicts}
            )
        except FAILURES:
            assume(False)
        run_portable(engine, build, t=table)

    check()
