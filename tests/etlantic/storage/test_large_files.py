"""A large file is read in blocks. Here the blocks are tiny, so that small files show the same."""

import csv
import io
import json
from contextlib import contextmanager
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etlantic import Data, Extract, Load, Pipeline, Profile
from etlantic.backends.fake import FakeEngine
from etlantic.diagnostics import DiagnosticError
from etlantic.storage import Csv, JsonLines, Memory, blocks, json_rows

ENGINE = FakeEngine()
SPELLINGS = {
    "double": ["1", "1.234", "1.5", "1,234", "1,5", "1.234,5", "1,234.5", "N/A", "x"],
    "date": ["2024-01-31", "01/02/2024", "31/01/2024", "01/31/2024", "1 Feb 2024"],
    "string": ["007", "", "a,b", 'say "hi"', "two\nlines", '"\n"', "\ufeffé", "\r"],
}
VALUES = [None, 1, 2.5, "1,5", "2024-01-31", True, [1], [1.5], {"x": 1}, {"y": "z"}]


@contextmanager
def in_blocks(size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", size)
        patch.setattr(blocks, "IN_MEMORY_BYTES", 0)
        patch.setattr(json_rows, "_SAMPLE_BYTES", 1)
        yield


def outcome(storage, schema):
    try:
        frame = storage.read(ENGINE, schema=schema)
    except DiagnosticError:
        return "refused"
    return list(ENGINE.schema(frame).items()), list(frame)


def some_of(values):
    """Rows draw on few of the values, so that many files can be read."""
    few = st.lists(st.sampled_from(values), min_size=1, max_size=3)
    return few.flatmap(lambda few: st.lists(st.sampled_from([*few, None]), min_size=6, max_size=6))


@settings(derandomize=True, deadline=None, max_examples=120)
@given(st.tuples(*map(some_of, SPELLINGS.values())), st.integers(1, 60), st.booleans())
def test_a_csv_file_reads_the_same_wherever_it_is_cut(tmp_path_factory, columns, size, typed):
    text = io.StringIO()
    csv.writer(text).writerows([list(SPELLINGS), *zip(*columns, strict=True)])
    path = tmp_path_factory.mktemp("cut") / "in.csv"
    path.write_bytes(text.getvalue().encode())
    schema = {type_: type_ for type_ in SPELLINGS} if typed else None
    whole = outcome(Csv(path), schema)
    with in_blocks(size):
        assert outcome(Csv(path), schema) == whole


@settings(derandomize=True, deadline=None, max_examples=120)
@given(
    st.tuples(some_of(VALUES), some_of(VALUES[:3])),
    st.sampled_from([None, "double", "bigint", "string", "date", "array<double>"]),
    st.integers(1, 60),
)
def test_json_lines_read_the_same_wherever_they_are_cut(tmp_path_factory, columns, type_, size):
    rows = (dict(zip("Ab", row, strict=True)) for row in zip(*columns, strict=True))
    lines = (json.dumps({k: v for k, v in row.items() if v is not None}) for row in rows)
    path = tmp_path_factory.mktemp("cut") / "in.jsonl"
    path.write_text("\n".join(lines))
    whole = outcome(JsonLines(path), type_ and {"a": type_})
    with in_blocks(size):
        assert outcome(JsonLines(path), type_ and {"a": type_}) == whole


def test_the_last_row_settles_how_the_first_is_read(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("n;day\n" + "1.234;01/02/2024\n" * 20 + "1,5;01/31/2024\n")
    with in_blocks(30):
        rows = Csv(path).read(ENGINE, schema={"n": "double", "day": "date"})
    assert rows[0] == {"n": 1234, "day": date(2024, 1, 2)}


@pytest.mark.parametrize(
    ("kind", "good", "bad", "message"),
    [
        (Csv, b"1.5;a\n", b"1,5;a\n", "data row 51, column 'n': '1,5' is not a valid double"),
        (Csv, b"1;a\n", b"1\n", "'1' has 1 values where the header has 2"),
        (Csv, b"1;a\n", b'1;"a\n1;b\n', "never closed"),
        (Csv, b"1;a\n", b"1;\xe9\n", "(?i)utf-?8"),
        (JsonLines, b'{"n":1,"s":"a"}\n', b'{"n":"x"}\n', "data row 51, column 'n'"),
        (JsonLines, b'{"n":1,"s":"a"}\n', b'{"n":}\n', "line 51 column 6, near '{\"n\":}'"),
        (JsonLines, b'{"n":1,"s":"a"}\n', b"[\n", "line 51 begins a list"),
        (JsonLines, b'{"n":1,"s":"a"}\n', b"null\n", "line 51 is not an object"),
        (JsonLines, b'{"n":1,"s":"a"}\n', b'{"n":1,"s":"\xe9"}\n', "UTF-8"),
    ],
)
def test_a_fault_in_a_late_block_is_named(tmp_path, kind, good, bad, message):
    path = tmp_path / "in"
    path.write_bytes(b"n;s\n" * (kind is Csv) + good * 50 + bad)
    with in_blocks(100), pytest.raises(DiagnosticError, match=message):
        kind(path).read(ENGINE, schema={"n": "double", "s": "string"})


class Sale(Data):
    code: str
    units: int


class Sales(Pipeline):
    sales: Extract[Sale] = Extract(asset="sales")
    saved = Load(input=sales.result, asset="saved")


@pytest.mark.parametrize("engine", ["polars", "pandas", "sql", "arrow"])
def test_every_engine_reads_a_large_file_and_fails_at_the_source(tmp_path, engine):
    pytest.importorskip({"sql": "duckdb", "arrow": "pyarrow"}.get(engine, engine))
    path, saved = tmp_path / "sales.csv", Memory()
    text = "code,units\n" + "".join(f"{n:03},{n}\n" for n in range(100))
    profile = Profile(engine=engine, assets={"sales": str(path), "saved": saved})
    with in_blocks(64):
        path.write_text(text)
        Sales.run(profile=profile).raise_for_errors()
        path.write_text(f"{text}x,many\n")
        (error,) = Sales.run(profile=profile).errors[:1]
    assert (error.code, error.node.partition(".")[0]) == ("PMDATA904", "sales")
    assert saved.rows() == [{"code": f"{n:03}", "units": n} for n in range(100)]


def test_polars_scans_the_rows_again_instead_of_holding_them(tmp_path):
    pytest.importorskip("polars")
    from etlantic.backends.polars import PolarsEngine

    path, engine = tmp_path / "in.csv", PolarsEngine()
    path.write_text("n\n1\n2\n")
    with in_blocks(2):
        frame = Csv(path).read(engine)
    path.write_text("n\n3\n")
    assert engine.is_repeatable(frame)
    assert frame.collect()["n"].to_list() == frame.collect()["n"].to_list() == [1, 2]
