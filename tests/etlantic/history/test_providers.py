"""What every history provider promises."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from delta_plugin import DeltaHistory
from etlantic import DiagnosticError
from etlantic.history import JsonLinesHistory
from tests.support.runs import START, made_run


@pytest.fixture(params=[JsonLinesHistory, DeltaHistory])
def history(request, tmp_path):
    return request.param(tmp_path / "new folder" / "runs")


@pytest.fixture
def file(tmp_path):
    return JsonLinesHistory(tmp_path / "runs.jsonl")


def check_queries(history):
    assert history.recent() == []
    old, new, other = made_run(0), made_run(2), made_run(1, pipeline="it's \\ ${other}\u2028é")
    for run in (new, old, other):
        history.append(run)
    assert history.recent() == [new, other, old]
    assert history.recent("sales", limit=1) == [new]
    assert history.recent(other.pipeline) == [other]
    assert history.recent(since=START + timedelta(days=1)) == [new, other]
    assert history.get(old.run_id) == old
    assert history.get("unknown") is None


def test_runs_come_back_whole_and_newest_first(history):
    check_queries(history)


def test_a_table_in_the_catalog_keeps_runs_and_can_be_queried(spark, schema):
    check_queries(DeltaHistory(f"{schema}.runs", spark))
    newest = spark.table(f"{schema}.runs").selectExpr("max(unix_micros(started_at))").first()[0]
    assert newest == round((START + timedelta(days=2)).timestamp() * 1e6)


def test_reading_creates_nothing(history, tmp_path):
    assert history.get("unknown") is None
    assert not any(path.is_file() for path in tmp_path.rglob("*"))


def test_a_negative_limit_is_refused(history):
    with pytest.raises(DiagnosticError, match="limit is -1"):
        history.recent(limit=-1)


def test_threads_that_race_to_create_it_lose_no_run(history):
    runs = [made_run(day) for day in range(16)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(history.append, runs))
    assert history.recent() == runs[::-1]


def test_processes_that_append_long_lines_lose_no_run(file):
    script = (
        "import sys; from etlantic.history import JsonLinesHistory\n"
        "from tests.support.runs import made_run\n"
        "for day in range(20):\n"
        "    JsonLinesHistory(sys.argv[1]).append(made_run(day, plan_id='x' * 50_000))"
    )
    writers = [subprocess.Popen([sys.executable, "-c", script, file.path]) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len({run.run_id for run in file.recent()}) == 60
    assert file.path.read_bytes().count(b"\n") == 60


@pytest.mark.parametrize("kept", [1, 12, 40, -2])
def test_a_torn_line_costs_only_its_own_run(file, kept, caplog):
    first, torn, last = made_run(0), made_run(1), made_run(2)
    file.append(first)
    with file.path.open("a") as raw:
        raw.write(torn.to_json()[:kept])
    assert file.recent() == [first]
    file.append(last)
    assert file.recent() == [last, first]
    assert "Line 2" in caplog.text


def test_a_line_torn_at_any_byte_is_skipped(file):
    line = made_run(pipeline='é"\x01日').to_json().encode()
    file.path.write_bytes(b"\n".join(line[:kept] for kept in range(len(line) + 1)))
    assert len(file.recent()) == 1


@pytest.mark.parametrize("ending", [b",\n", b"\r{}"])
def test_a_whole_run_with_more_after_it_is_not_taken_for_torn(file, ending):
    file.path.write_bytes(made_run().to_json().encode() + ending)
    with pytest.raises(DiagnosticError, match="Line 1"):
        file.recent()


def test_a_file_saved_by_a_windows_editor_reads_the_same(file):
    runs = [made_run(1), made_run(0)]
    text = "\r\n\r\n".join(run.to_json() for run in runs)
    file.path.write_bytes(text.encode("utf-8-sig"))
    assert file.recent() == runs


def test_a_newer_format_is_refused_by_line(file):
    file.path.write_text(
        made_run().to_json() + "\n" + made_run(format="etlantic.result/9").to_json()
    )
    with pytest.raises(DiagnosticError, match=r"Line 2 of .*runs.jsonl.*upgrade"):
        file.recent()


def test_a_file_of_something_else_is_left_alone(file):
    file.path.write_text("id,name\n1,a\n")
    with pytest.raises(DiagnosticError, match=r"Line 1 of .* is not a run"):
        file.append(made_run())
    assert file.path.read_text() == "id,name\n1,a\n"


def test_a_folder_is_no_history_file(tmp_path):
    with pytest.raises(DiagnosticError, match="is not a regular file"):
        JsonLinesHistory(tmp_path).append(made_run())


def test_a_table_of_something_else_is_left_alone(tmp_path):
    import pyarrow as pa
    from deltalake import DeltaTable, write_deltalake

    write_deltalake(tmp_path, pa.table({"id": [1]}))
    with pytest.raises(DiagnosticError, match="not a history table: 'run_id' is missing"):
        DeltaHistory(tmp_path).append(made_run())
    assert DeltaTable(tmp_path).version() == 0
