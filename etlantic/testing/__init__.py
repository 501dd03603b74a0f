"""Help for testing pipelines and plugins."""
