"""SparkForge's log table. Only `core` and `table` know of Spark."""
