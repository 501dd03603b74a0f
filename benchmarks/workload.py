"""The benchmark's retail pipeline: three sources, three row-wise silvers, three golds.

One row in a hundred is bad. Half of the bad orders break a bronze rule and half break only a
silver rule, so both kinds of gate have rows to reject. Every bronze rule is repeated in silver,
which makes the tables the same whether or not a library passes rejected bronze rows on.
"""

from pyspark.sql import functions as F

SHARE = {"orders": 0.60, "clicks": 0.38, "customers": 0.02}
KEY = {"orders": "ordered_at", "clicks": "clicked_at", "customers": "updated_at"}
TABLES = (
    "clean_orders",
    "clean_clicks",
    "clean_customers",
    "daily_revenue",
    "segment_value",
    "page_funnel",
)


def _pick(salt, *choices):
    index = F.pmod(F.col("id") * salt + F.floor(F.col("id") / 7), F.lit(len(choices))) + 1
    return F.element_at(F.array(*map(F.lit, choices)), index.cast("int"))


def generate(spark, source, rows, start, stop):
    """The rows of `source` between two fractions of a `rows`-row load."""
    size, people = int(rows * SHARE[source]), int(rows * SHARE["customers"])
    ids = spark.range(int(size * start), int(size * stop), 1, 2)
    row = F.col("id")
    moment = F.timestamp_seconds(1_700_000_000 + row * (1 + 5_000_000 // size)).alias(KEY[source])
    customer = F.pmod(row * 7919, F.lit(people))
    if source == "orders":
        return ids.select(
            row.alias("order_id"),
            F.when(row % 200 != 7, customer).alias("customer_id"),
            _pick(3, "books", "games", "garden", "tools", "toys").alias("category"),
            F.when(row % 200 == 107, 0).otherwise(row % 5 + 1).cast("int").alias("quantity"),
            (F.pmod(row * 37, F.lit(20_000)) + 99).alias("price_cents"),
            moment,
        )
    if source == "clicks":
        return ids.select(
            row.alias("click_id"),
            F.when(row % 100 != 13, customer).alias("customer_id"),
            F.concat(_pick(5, "/Home/", "/Search/", "/Cart/", "/Pay/"), row % 977).alias("url"),
            F.pmod(row * 31, F.lit(9_000)).cast("int").alias("millis"),
            moment,
        )
    return ids.select(
        row.alias("customer_id"),
        F.when(row % 100 != 29, F.concat(F.lit(" User"), row, F.lit("@Example.com"))).alias(
            "email"
        ),
        _pick(2, "de", "fr", "jp", "uk", "us", "br", "in").alias("country"),
        _pick(4, "consumer", "business", "school").alias("segment"),
        moment,
    )


def clean_orders(spark, orders, silvers):
    return orders.withColumn("total_cents", F.col("quantity") * F.col("price_cents")).withColumn(
        "day", F.to_date("ordered_at")
    )


def clean_clicks(spark, clicks, silvers):
    return clicks.withColumn("page", F.lower(F.substring_index("url", "/", 2)))


def clean_customers(spark, customers, silvers):
    return customers.withColumn("email", F.lower(F.trim("email"))).withColumn(
        "country", F.upper("country")
    )


def daily_revenue(spark, silvers):
    return (
        silvers["clean_orders"]
        .groupBy("day", "category")
        .agg(F.sum("total_cents").alias("revenue_cents"), F.count("*").alias("orders"))
    )


def segment_value(spark, silvers):
    return (
        silvers["clean_orders"]
        .join(silvers["clean_customers"], "customer_id")
        .groupBy("country", "segment")
        .agg(F.sum("total_cents").alias("revenue_cents"), F.count("*").alias("orders"))
    )


def page_funnel(spark, silvers):
    return (
        silvers["clean_clicks"]
        .join(silvers["clean_customers"], "customer_id")
        .groupBy("page", "segment")
        .agg(F.count("*").alias("clicks"), F.max("millis").alias("slowest"))
    )


def bronze_rules():
    return {
        "orders": {"order_id": ["not_null"], "customer_id": ["not_null"]},
        "clicks": {"click_id": ["not_null"], "customer_id": ["not_null"]},
        "customers": {"customer_id": ["not_null"], "email": ["not_null"]},
    }


def silvers():
    """(transform, source, rules) of each silver step. The rules are SQL, to serve by hand too."""
    return [
        (
            clean_orders,
            "orders",
            _rules("order_id customer_id category day ordered_at", "quantity total_cents"),
        ),
        (clean_clicks, "clicks", _rules("click_id customer_id page millis clicked_at")),
        (clean_customers, "customers", _rules("customer_id email country segment updated_at")),
    ]


def golds():
    """(transform, source silvers, rules) of each gold step."""
    return [
        (daily_revenue, ["clean_orders"], _rules("day category", "revenue_cents orders")),
        (
            segment_value,
            ["clean_orders", "clean_customers"],
            _rules("country segment", "revenue_cents orders"),
        ),
        (
            page_funnel,
            ["clean_clicks", "clean_customers"],
            _rules("page segment slowest", "clicks"),
        ),
    ]


def _rules(present, positive=""):
    return {name: [f"{name} IS NOT NULL"] for name in present.split()} | {
        name: [f"{name} > 0"] for name in positive.split()
    }


def build(builder):
    """Declare the pipeline on a `PipelineBuilder` of either library."""
    for name, rules in bronze_rules().items():
        builder.with_bronze_rules(name=name, rules=rules, incremental_col=KEY[name])
    for transform, source, rules in silvers():
        builder.add_silver_transform(
            name=transform.__name__,
            source_bronze=source,
            transform=transform,
            rules=rules,
            table_name=transform.__name__,
            watermark_col=KEY[source],
        )
    for transform, sources, rules in golds():
        builder.add_gold_transform(
            name=transform.__name__,
            transform=transform,
            rules=rules,
            table_name=transform.__name__,
            source_silvers=sources,
        )
    return builder.to_pipeline()


def by_hand(spark, schema, sources, incremental):
    """The same tables from plain PySpark: no counts, thresholds, state or report."""
    spark.sql(f"CREATE SCHEMA IF NOT EXISTS {schema}")

    def write(frame, rules, name, mode):
        keep = " AND ".join(rule for column in rules.values() for rule in column)
        table = f"{schema}.{name}"
        frame.where(keep).select(*rules).write.format("delta").mode(mode).saveAsTable(table)
        return spark.table(table)

    tables = {}
    for transform, source, rules in silvers():
        name, frame, key = transform.__name__, sources[source], KEY[source]
        if incremental:
            newest = spark.table(f"{schema}.{name}").agg(F.max(key)).first()[0]
            frame = frame.where(F.col(key) > newest)
        mode = "append" if incremental else "overwrite"
        tables[name] = write(transform(spark, frame, tables), rules, name, mode)
    for transform, _, rules in golds():
        write(transform(spark, tables), rules, transform.__name__, "overwrite")
