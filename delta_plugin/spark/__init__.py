"""The driver that writes through Spark and delta-spark."""
