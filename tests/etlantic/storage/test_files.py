import threading
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etlantic.backends.fake import FakeEngine
from etlantic.diagnostics import DiagnosticError
from etlantic.sdk import Record, WriteIntent, arrow, resolve_asset
from etlantic.storage import Csv, Json, JsonLines, Parquet

ENGINE = FakeEngine()
SCHEMA = {"code": "string", "order_day": "date", "amount": "decimal(10,2)"}
CLEAN = [
    {"code": "007", "order_day": date(2024, 1, 31), "amount": Decimal("1234.50")},
    {"code": "b", "order_day": date(2024, 2, 1), "amount": None},
]
FORMATS = [Csv, Json, JsonLines, Parquet]


def read(tmp_path, text, schema=SCHEMA, kind=Csv, **options):
    path = tmp_path / "in"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return kind(path, **options).read(ENGINE, schema=schema)


def write(storage, frame, intent, engine=ENGINE):
    record = Record(attempt="a", run_id="r", run_started_at=datetime.now(UTC), sink="s")
    storage.open(engine).write(frame, intent, record)


@pytest.mark.parametrize(
    "text",
    [
        "code,order_day,amount\n007,2024-01-31,1234.50\nb,2024-02-01,\n",
        "\ufeffCode; Order Day ;AMOUNT\r\n007;31.01.2024;1.234,50\r\n;;\r\nb;1.2.2024;N/A",
        'Orders, by day\n\ncode\torder_day\tamount\n007\t1/31/2024\t"1,234.5"\n\nb\t2/1/2024\t\n',
        "amount, code, order_day\n1234.50, 007, 2024-01-31\n, b, 2024-02-01\n",
        "code|order_day|amount|\r007|31 Jan 2024| 1234.5 |\rb|February 1st, 2024||\r",
        "code,order_day,amount\n007,2024-01-31 00:00:00,1234.5\n  \nb,20240201,\n",
        '"code","order_day","amount"\r\n"007","2024-01-31","1234.50"\r\n"b","2024-02-01",""\r\n',
        'order_day, code, amount\n2024-01-31, "007", "1234.50"\n2024-02-01, "b", \n',
        "sep=;\ncode;order_day;amount\n007;2024-01-31;1234,5\nb;2024-02-01;#N/A\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_rows(tmp_path, text):
    assert read(tmp_path, text) == CLEAN


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,01/02/2024,1", r"PMDATA904.*row 1.*'01/02/2024' may be 2024-02-01 or 2024-01-02"),
        ("a,2024-01-01,1\nb,2024-02-30,1", r"PMDATA904.*row 2, column 'order_day'.*valid date"),
        ("a,2024-01-01,1.234.5", r"PMDATA904.*'1.234.5' is not a valid decimal"),
        ("a,2024-01-01 10:00,1", r"PMDATA904.*valid date"),
        ('a,2024-01-01,"1,000"', r"PMDATA904.*may be 1000.00 or 1.00.*decimal="),
        ("a,2024-01-01,1,5", r"PMDATA903.*4 values where the header has 3"),
        ('"a,2024-01-01,1\nb,2024-01-01,2\n', r"PMDATA903.*quote before 'a,2024.*never closed"),
        ("a,2024-01-01,1_0", r"PMDATA904.*'1_0' is not a valid decimal"),
        ('a,2024-01-01,"1\nb,2024-01-01,2\n', r"PMDATA903.*never closed"),
    ],
)
def test_an_unclear_file_is_refused_with_the_cause(tmp_path, rows, message):
    with pytest.raises(DiagnosticError, match=message):
        read(tmp_path, f"code,order_day,amount\n{rows}")


def test_empty_quotes_are_null_only_where_every_cell_has_quotes(tmp_path):
    schema = {"a": "string", "b": "int"}
    assert read(tmp_path, '"a","b"\n"","1"\n', schema) == [{"a": None, "b": 1}]
    assert read(tmp_path, '"a","b"\n"",1\n', schema) == [{"a": "", "b": 1}]


def test_a_ledger_s_negative_amounts_are_read(tmp_path):
    rows = read(tmp_path, 'a\n(20.25)\n3.5-\n"(1,200.50)"\n', {"a": "double"})
    assert [row["a"] for row in rows] == [-20.25, -3.5, -1200.5]


def test_a_json_number_is_not_read_in_the_spelling_of_the_texts_beside_it(tmp_path):
    rows = read(tmp_path, '[{"a": 1.234}, {"a": "1.234,5"}]', {"a": "double"}, Json)
    assert [row["a"] for row in rows] == [1.234, 1234.5]


def test_another_encoding_is_read_when_it_is_named(tmp_path):
    text = "Café\r\ncode\torder_day\tamount\r\n007\t2024-01-31\t1234.5\r\nb\t2024-02-01\t\r\n"
    assert read(tmp_path, text.encode("utf-16"), encoding="utf-16") == CLEAN


def test_options_settle_what_a_file_cannot_show(tmp_path):
    text = "code;order_day;amount\né;01/02/24;1.000\n".encode("cp1252")
    with pytest.raises(DiagnosticError, match=r"PMDATA903.*UTF-8"):
        read(tmp_path, text)
    rows = read(tmp_path, text, encoding="cp1252", decimal=",", date_format="%d/%m/%y")
    assert rows == [{"code": "é", "order_day": date(2024, 2, 1), "amount": 1000}]


def test_with_no_schema_only_evident_types_are_inferred(tmp_path):
    rows = read(tmp_path, "a;b;c;d\n007;1;1.5;2024-01-01\n1;2;2;\n", None)
    assert ENGINE.schema(rows) == {"a": "string", "b": "bigint", "c": "double", "d": "date"}
    with pytest.raises(DiagnosticError, match="looks like a title"):
        read(tmp_path, "Orders\na,b\n1,2\n", None)


@pytest.mark.parametrize("above", [1, 20_000])
@pytest.mark.parametrize("keys", [("amount", "Amount"), ("Amount", "amount")])
def test_a_key_spelled_in_two_ways_is_not_read_as_null(tmp_path, keys, above):
    text = f'{{"{keys[0]}": 1}}\n' * above + f'{{"{keys[1]}": 2}}\n'
    with pytest.raises(DiagnosticError, match=r"PMDATA903.*'Amount' could be the column 'amount'"):
        read(tmp_path, text, {"amount": "bigint"}, JsonLines)


def test_like_keys_that_share_a_row_are_two_columns(tmp_path):
    rows = read(tmp_path, '[{"_id": "a"}, {"_id": "b", "id": 2}]', {"id": "bigint"}, Json)
    assert rows == [{"_id": "a", "id": None}, {"_id": "b", "id": 2}]


def test_json_keeps_every_digit_and_names_a_bad_line(tmp_path):
    rows = read(tmp_path, '[{"A": 3000000000000.000007}]', {"a": "decimal(20,6)"}, Json)
    assert rows == [{"a": Decimal("3000000000000.000007")}]
    with pytest.raises(DiagnosticError, match=r"PMDATA903.*line 3"):
        read(tmp_path, '{"a": 1}\n\n{"a": }\n', None, JsonLines)
    with pytest.raises(DiagnosticError, match=r"PMDATA904.*row 2.*'1.5' is not a valid bigint"):
        read(tmp_path, '{"a": [1, 2]}\n{"a": [1.5]}\n', {"a": "array<bigint>"}, JsonLines)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_missing_file_or_column_is_named(tmp_path, kind):
    write(kind(tmp_path / "orders"), CLEAN, WriteIntent.replace())
    with pytest.raises(DiagnosticError, match=r"PMRUN503.*Did you mean 'orders'"):
        kind(tmp_path / "order").read(ENGINE)
    with pytest.raises(DiagnosticError, match=r"PMGATE602.*'amonut'.*Did you mean 'amount'"):
        kind(tmp_path / "orders").read(ENGINE, schema={"amonut": "int"})


@pytest.mark.parametrize("kind", FORMATS)
@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.lists(
        st.tuples(
            st.integers(-(2**63), 2**63 - 1),
            st.none() | st.text(),
            st.none() | st.floats(),
            st.none() | st.datetimes(timezones=st.just(UTC)),
            st.none() | st.decimals(-1000, 1000, places=6),
        )
    )
)
def test_what_is_written_is_read_back(tmp_path_factory, kind, rows):
    schema = {"a": "bigint", "b;c": "string", "c": "double", "d": "timestamp", "e": "decimal(18,6)"}
    named = [dict(zip(schema, row, strict=True)) for row in rows]
    frame = ENGINE.from_arrow(pa.Table.from_pylist(named, arrow.to_schema(schema)))
    storage = kind(tmp_path_factory.mktemp("files") / "out")
    write(storage, frame, WriteIntent.replace())
    assert repr(storage.read(ENGINE, schema=schema)) == repr(frame)


def test_an_append_keeps_the_title_and_the_separator(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("Stock\nid;name\n1;007\n")
    write(Csv(path), [{"name": "b", "id": 2}], WriteIntent.append())
    assert path.read_text() == 'Stock\nid;name\n1;"007"\n2;"b"\n'


def test_appends_at_the_same_time_lose_no_rows(tmp_path):
    storage = Parquet(tmp_path / "out.parquet")
    writers = [
        threading.Thread(target=write, args=(storage, [{"id": n}], WriteIntent.append()))
        for n in range(6)
    ]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert sorted(row["id"] for row in storage.read(ENGINE)) == list(range(6))


def test_a_version_is_refused_once_the_file_has_changed(tmp_path):
    storage = Json(tmp_path / "out.json")
    write(storage, [{"id": 1}], WriteIntent.replace())
    version = storage.version(ENGINE)
    assert storage.read(ENGINE, version) == [{"id": 1}]
    write(storage, [{"id": 2}], WriteIntent.replace())
    with pytest.raises(DiagnosticError, match="PMDATA905"):
        storage.read(ENGINE, version)


def test_an_asset_is_known_by_its_suffix_or_scheme():
    assert isinstance(resolve_asset("in.CSV"), Csv)
    assert isinstance(resolve_asset("C:\\data\\in.jsonl"), JsonLines)
    assert str(resolve_asset("table:shop.orders").binding) == "table shop.orders"
    with pytest.raises(DiagnosticError, match=r"'orders.xlsx' is not clear.*'.parquet'"):
        resolve_asset("orders.xlsx")
    with pytest.raises(DiagnosticError, match="Did you mean 'delta'"):
        resolve_asset("detla://orders")
