"""Workers are forked from a process that has imported this, and has started no engine."""

import sys
from importlib import import_module

MODULES = (
    "delta_plugin.pipelines",
    "delta_plugin.rs.rows",
    "etlantic.backends.sql",
    "psycopg",
    "filelock",
    "polars",
    "pyspark.sql.connect.session",
    "pyspark.sql.connect.functions",
    "sparkforge_compat.builder",
    "sparkforge_compat.runner",
    "tests.faults.loads",
    "tests.faults.workers",
)

# PySpark takes a main module without a file for one of its own doctests.
vars(sys.modules["__main__"]).setdefault("__file__", __file__)
for name in MODULES:
    import_module(name)
