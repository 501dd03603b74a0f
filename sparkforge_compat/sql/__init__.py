"""SparkForge's `sql_pipeline_builder`: the same medallion steps, on the SQL engine."""

SPARKFORGE_VERSION = "2.2.0"
