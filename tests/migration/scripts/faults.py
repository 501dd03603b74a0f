"""One small pipeline for each of several known differences."""

from pipeline_builder import PipelineBuilder
from pyspark.sql.types import IntegerType, StructField, StructType


def pipeline(name, rules, incremental_col=None, transform=lambda spark, rows, _: rows, **options):
    builder = PipelineBuilder(spark=spark, schema="faults")
    builder.with_bronze_rules(
        name="raw", rules={"id": ["not_null"]}, incremental_col=incremental_col
    )
    builder.add_silver_transform(
        name=name, transform=transform, rules=rules, table_name=name, **options
    )
    return builder


def raw(*rows):
    return {"raw": spark.createDataFrame(list(rows), "id int, v int")}


both = {"id": [], "v": []}

below = pipeline("below", {"id": [], "v": ["positive"]})
below.add_gold_transform(
    name="after", transform=lambda spark, silvers: silvers["below"], rules=both, table_name="after"
)
below = below.to_pipeline()
below.run_initial_load(bronze_sources=raw((1, 1), (2, -1), (3, 3)))
below.run_validation_only(bronze_sources=raw((1, 1), (2, -1), (3, 3)))

ties = pipeline("ties", both, "v", watermark_col="v").to_pipeline()
ties.run_initial_load(bronze_sources=raw((1, 5)))
ties.run_incremental(bronze_sources=raw((1, 5), (2, 5), (3, 6)))

override = StructType([StructField("v", IntegerType()), StructField("id", IntegerType())])
swapped = pipeline("swapped", both, schema_override=override).to_pipeline()
swapped.run_initial_load(bronze_sources=raw((1, 5)))

tupled = pipeline("tupled", {"id": [], "v": [("gt", 0)]}).to_pipeline()
tupled.run_initial_load(bronze_sources=raw(*((n, n) for n in range(100))))

# The target exists already, so both shadows start as copies of it.
existing = pipeline("existing", both, "v", watermark_col="v").to_pipeline()
existing.run_incremental(bronze_sources=raw((1, 1), (2, 2), (3, 3)))
