import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from etlantic import Code, DatasetBinding, DiagnosticError, RunRequest, RunSelection
from etlantic.history import OpenLineage

pytestmark = pytest.mark.only("embedded")


def lineage(**transport):
    from openlineage.client import OpenLineageClient

    client = OpenLineageClient(config={"transport": transport})
    return OpenLineage(client, namespace="jobs", catalog="lake")


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.received.append((self.path, json.loads(body)))
            self.send_response(server.answer)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.answer = [], 200
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_run_sends_its_start_and_what_it_wrote(run, server, schema):
    result = run(lineage(type="http", url=server.url))
    (path, start), (_, end) = server.received
    assert path == "/api/v1/lineage"
    assert (start["eventType"], end["eventType"]) == ("START", "COMPLETE")
    assert start["run"]["runId"] == end["run"]["runId"] == result.run_id
    assert (end["job"]["namespace"], end["job"]["name"]) == ("jobs", "numbers")
    (planned,), (written,), (read,) = start["outputs"], end["outputs"], end["inputs"]
    assert (written["namespace"], written["name"]) == ("lake", f"{schema}.out")
    assert planned["name"] == written["name"]
    assert written["outputFacets"]["outputStatistics"]["rowCount"] == 3
    assert written["facets"]["version"]["datasetVersion"] == "0"
    (assertion,) = read["inputFacets"]["dataQualityAssertions"]["assertions"]
    assert (assertion["assertion"], assertion["success"]) == ("positive", False)


def test_a_failed_run_sends_its_error_without_secrets_and_no_output(run, tmp_path):
    def broken(rows):
        raise OSError("refused: password=hunter2")

    path = tmp_path / "lineage.jsonl"
    run(lineage(type="file", log_file_path=str(path), append=True), transform=broken)
    end = json.loads(path.read_text().splitlines()[-1])
    assert (end["eventType"], end["outputs"]) == ("FAIL", [])
    assert "refused: password=***" in end["run"]["facets"]["errorMessage"]["message"]
    assert "hunter2" not in path.read_text()


def test_a_sink_that_was_not_selected_is_no_output(run, server):
    run(
        lineage(type="http", url=server.url),
        request=RunRequest(selection=RunSelection.until("shaped")),
    )
    assert [(len(e["inputs"]), e["outputs"]) for _, e in server.received] == [(1, []), (1, [])]


def test_a_server_that_refuses_is_a_warning(run, server):
    server.answer = 400
    result = run(lineage(type="http", url=server.url))
    assert result.success
    assert Code.CONSUMER_FAILED in [found.code for found in result.diagnostics]


@pytest.mark.parametrize(
    ("location", "identity"),
    [
        ("/data/in.csv", ("file", "/data/in.csv")),
        ("file:///data/in.csv", ("file", "/data/in.csv")),
        ("s3://bucket/a/b", ("s3://bucket", "a/b")),
        ("abfss://box@account.example/a", ("abfss://box@account.example", "a")),
        ("postgresql://me:***@db.example:5432/shop", ("postgresql://db.example:5432", "shop")),
        ("orders", ("jobs", "orders")),
    ],
)
def test_datasets_are_named_by_where_they_are(location, identity):
    from etlantic.history.lineage_events import Translator

    assert Translator("jobs", "lake").identity(DatasetBinding("any", location)) == identity


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "openlineage.client", None)
    with pytest.raises(DiagnosticError, match="'openlineage' extra"):
        OpenLineage()
