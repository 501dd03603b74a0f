from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from etlantic.backends.pyspark import PySparkEngine
from etlantic.diagnostics import DiagnosticError
from etlantic.interchange import Interchange, hand_over
from etlantic.sdk import arrow

TYPES = {
    "bigint": 2**62 + 1,
    "double": 1.5,
    "string": "007",
    "decimal(18,6)": Decimal("3000000000.000007"),
    "date": date(2024, 2, 29),
    "timestamp": datetime(2024, 11, 3, 5, 30, 0, 1, tzinfo=UTC),
    "timestamp_ntz": datetime(2024, 3, 10, 2, 30),
    "array<int>": [1, None],
    "struct<a:int,b:array<string>>": {"a": 1, "b": ["x"]},
}


def sample():
    schema = {f"c{index}": type_ for index, type_ in enumerate(TYPES)}
    rows = [dict(zip(schema, TYPES.values(), strict=True)), {}]
    return pa.Table.from_pylist(rows, arrow.to_schema(schema))


@pytest.mark.parametrize("type_", [*TYPES, "map<string,decimal(10,2)>", "void", "binary"])
def test_a_type_comes_back_from_arrow_as_it_was(type_):
    assert arrow.from_type(arrow.to_type(type_)) == type_


def test_spark_keeps_types_and_values(spark):
    engine = PySparkEngine(spark)
    for table in (sample(), sample().slice(0, 0)):
        frame = engine.from_arrow(table)
        assert engine.schema(frame) == arrow.from_schema(table.schema)
        assert engine.to_arrow(frame).read_all() == table


@pytest.mark.only("embedded")
def test_an_altered_descriptor_is_refused(spark):
    engine = PySparkEngine(spark)
    altered = replace(Interchange.between("polars", "pyspark"), from_engine="pyspark")
    with pytest.raises(DiagnosticError, match=r"PMDATA902.*fingerprint"):
        hand_over(spark.range(1), engine, engine, altered)
