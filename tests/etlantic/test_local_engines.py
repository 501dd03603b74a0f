from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from etlantic import DiagnosticError, Profile, QualityAction
from etlantic.interchange import Interchange, hand_over
from etlantic.sdk import expr
from etlantic.storage import Callback, Memory, NoWrite, Parquet
from etlantic.testing import frame_of, rows_of
from etlantic.testing.harness import Harness

ENGINES = ["polars", "pandas", "fake"]
ROWS = [("a", "x", 1), ("b", "y", 2)]


def start(name):
    return Profile(engine=name).start_engine()


@pytest.mark.parametrize("source", ENGINES)
@pytest.mark.parametrize("target", ENGINES)
def test_a_hand_over_keeps_every_value(source, target):
    schema = {"id": "bigint", "at": "timestamp", "tags": "array<string>", "m": "map<string,int>"}
    rows = [(2**62 + 1, datetime(2024, 1, 1, tzinfo=UTC), ["a", None], [("k", 1)]), (None,) * 4]
    one, other = start(source), start(target)
    frame = frame_of(one, schema, rows)
    arrived = hand_over(frame, one, other, Interchange.between(source, target, schema))
    assert other.schema(arrived) == schema
    assert rows_of(other, arrived) == rows_of(one, frame)


def test_a_hand_over_refuses_what_would_change():
    import polars as pl

    engines = start("polars"), start("pandas"), Interchange.between("polars", "pandas")
    with pytest.raises(DiagnosticError, match=r"PMDATA901.*'at'.*lose data"):
        hand_over(pl.DataFrame({"at": pl.Series([1]).cast(pl.Datetime("ns"))}), *engines)
    with pytest.raises(DiagnosticError, match=r"PMDATA901.*object"):
        hand_over(pl.DataFrame({"thing": [object()]}), *engines)


@pytest.mark.parametrize("name", ENGINES)
def test_nan_is_above_every_number(name):
    engine = start(name)
    frame = frame_of(engine, {"x": "double"}, [(float("nan"),), (1.0,), (None,)])
    assert engine.aggregate(frame, {"n": expr.count_if(expr.col("x") > 5)}) == {"n": 1}


def test_polars_computes_a_gated_write_once(tmp_path):
    seen = []
    harness = Harness(Profile(engine="polars"), Parquet(tmp_path / "out.parquet"))
    harness.step = lambda rows: rows.map_batches(lambda part: seen.append(part.height) or part)
    assert harness.write(ROWS) == sum(seen) == 2


def test_a_parquet_scan_is_lazy_and_keeps_the_content_that_it_opened(tmp_path):
    engine, path = start("polars"), tmp_path / "in.parquet"
    pq.write_table(pa.table({"a": [1, 2], "b": [3, 4]}), path)
    frame = engine.select(engine.filter(Parquet(path).read(engine), expr.col("a") > 1), ["a"])
    assert "PROJECT 1/2" in frame.explain() and "SELECTION" in frame.explain()
    Harness(Profile(engine="polars"), Parquet(path)).write(ROWS)
    assert rows_of(engine, frame) == [{"a": 2}]


def test_pandas_keeps_the_keys_of_a_groupby():
    harness = Harness(Profile(engine="pandas"))
    harness.step = lambda rows: rows.groupby(["shop", "sku"]).sum()
    harness.write(ROWS)
    assert harness.stored() == ROWS


@pytest.mark.parametrize("name", ["pandas", "fake"])
def test_a_change_in_place_is_seen_only_by_the_step_that_made_it(name):
    engine, source = start(name), Memory([{"n": 1}])
    frame = source.read(engine)
    lent = engine.lend(frame)
    if name == "pandas":
        lent.loc[0, "n"] = 5
    else:
        lent[0]["n"] = 5
    assert (rows_of(engine, lent), rows_of(engine, frame)) == ([{"n": 5}], [{"n": 1}])


def test_a_fake_step_that_changes_one_column_keeps_the_types_of_the_others():
    engine = start("fake")
    rows = frame_of(engine, {"n": "int", "note": "string", "x": "int"}, [(1, None, 1)])
    rows[0]["x"] = 1.5
    assert engine.schema(rows) == {"n": "int", "note": "string", "x": "double"}


def test_callbacks_and_no_write_get_only_rows_that_passed():
    delivered = []
    harness = Harness(Profile(engine="polars"), Callback(write=delivered.append))
    assert not harness.run([*ROWS, ("c", "z", 0)]).success
    assert not delivered
    assert harness.write(ROWS) == delivered[0].collect().height == 2
    harness.target = NoWrite()
    assert harness.run([*ROWS, ("c", "z", 0)]).errors[0].code == "PMGATE601"
    harness.on_failure = QualityAction.drop()
    assert harness.write([*ROWS, ("c", "z", 0)]) == 2
