"""The databases that the same SQL tests run on."""

from contextlib import contextmanager

import pytest

DIALECTS = ["duckdb", "sqlite", "postgresql"]


@contextmanager
def sql_engine(url):
    from etlantic.backends.sql import SqlEngine

    engine = SqlEngine(url)
    try:
        yield engine
    finally:
        engine.close()


@pytest.fixture(params=DIALECTS)
def url(request, tmp_path, schema):
    """An empty database. On PostgreSQL, that is a schema of its own on the search path."""
    if request.param != "postgresql":
        return f"{request.param}:///{tmp_path}/data.db"
    server = request.getfixturevalue("postgres")
    server.sql(f"CREATE SCHEMA {schema}")
    return f"{server.url}?options=-csearch_path%3D{schema}"


@pytest.fixture
def engine(url):
    with sql_engine(url) as opened:
        yield opened


def frame_of(engine, **columns):
    import pyarrow as pa

    return engine.from_arrow(pa.table(columns))


def rows_of(engine, frame):
    table = engine.to_arrow(frame).read_all()
    return sorted((tuple(row.values()) for row in table.to_pylist()), key=repr)
