from contextlib import ExitStack

import pytest

from tests.support.databases import sql_engine

LOCAL = ["polars", "pandas", "duckdb", "postgresql"]


@pytest.fixture(
    params=[
        *(pytest.param(name, marks=pytest.mark.only("embedded")) for name in LOCAL),
        pytest.param("pyspark", marks=pytest.mark.spark),
    ]
)
def target(request):
    """The keywords of a profile, for each engine that compiles portable plans."""
    match request.param:
        case "pyspark":
            options = {"session": request.getfixturevalue("spark")}
            return {"engine": "pyspark", "engine_options": options}
        case "postgresql":
            options = {"connection": request.getfixturevalue("postgres").url}
            return {"engine": "sql", "engine_options": options}
        case name:
            return {"engine": "sql" if name == "duckdb" else name, "engine_options": {}}


@pytest.fixture
def engine(target):
    from etlantic.sdk import load_plugin

    with ExitStack() as stack:
        if target["engine"] == "sql":
            yield stack.enter_context(sql_engine(target["engine_options"].get("connection")))
        else:
            yield load_plugin("engines", target["engine"])(**target["engine_options"])
