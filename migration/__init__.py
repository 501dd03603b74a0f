"""Tools for moving SparkForge pipelines over, and the `sparkforge` command."""
