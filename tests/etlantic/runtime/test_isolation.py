import os
import shutil

import pytest

from etlantic import (
    Code,
    DiagnosticError,
    Graph,
    JsonLinesHistory,
    Pipeline,
    Profile,
    RunRequest,
    SafeIoPolicy,
    SecurityScope,
    Sink,
    Source,
    Status,
)
from etlantic.storage import Memory
from tests.etlantic.runtime.test_persistence import durable
from tests.support.graphs import ids

PARTS = ["security_domain", "tenant", "environment"]


def key_of(result):
    return result["costly"].artifacts[0].cache_key


def refusal(bench):
    with pytest.raises(DiagnosticError) as raised:
        bench.ok()
    return raised.value.diagnostics[0].code


@pytest.mark.parametrize("part", PARTS)
def test_a_result_is_reused_only_in_its_own_scope(tmp_path, part):
    ours, theirs = (durable(tmp_path, **{part: name}).ok() for name in ("a", "b"))

    assert theirs["costly"].status is Status.SUCCEEDED
    assert key_of(ours) != key_of(theirs)
    assert ours.plan_id != theirs.plan_id
    assert ours["costly"].artifacts[0].artifact.key.scope == SecurityScope(**{part: "a"})
    assert durable(tmp_path, **{part: "a"}).ok()["costly"].status is Status.REUSED


@pytest.mark.parametrize("part", PARTS)
def test_another_scopes_artifact_under_our_key_stops_the_run(tmp_path, part):
    ours, theirs = (key_of(durable(tmp_path, **{part: name}).ok()) for name in ("a", "b"))
    for suffix in (".json", ".parquet"):
        os.replace(*(tmp_path / "artifacts" / f"{key}{suffix}" for key in (theirs, ours)))
    bench = durable(tmp_path, **{part: "a"})

    assert refusal(bench) is Code.SCOPE_MISMATCH
    assert not bench.out.exists(None)


@pytest.mark.parametrize("part", PARTS)
def test_a_run_is_replayed_only_in_its_own_scope(tmp_path, part):
    raw = Source(name="raw", asset="in")
    copy = Pipeline.from_graph(
        Graph("copy", [raw, Sink(name="out", input=raw.result, asset="out")])
    )
    assets = {"in": Memory([{"id": 1}]), "out": Memory()}
    history = JsonLinesHistory(tmp_path / "runs.jsonl")
    ours, theirs = (Profile(assets=assets, history=history, **{part: name}) for name in "ab")
    again = RunRequest(replay=copy.run(ours).run_id)

    assert copy.run(ours, again).raise_for_errors().scope == ours.scope
    with pytest.raises(DiagnosticError, match=Code.SCOPE_MISMATCH):
        copy.run(theirs, again)


@pytest.mark.parametrize("value", ["", " ", None, 7])
def test_a_scope_cannot_be_left_blank(value):
    with pytest.raises(DiagnosticError, match="tenant is"):
        Profile(tenant=value)


def test_an_artifact_cannot_be_a_link_to_elsewhere(tmp_path):
    data = tmp_path / "artifacts" / f"{key_of(durable(tmp_path).ok())}.parquet"
    shutil.move(data, tmp_path / "elsewhere.parquet")
    data.symlink_to(tmp_path / "elsewhere.parquet")
    assert refusal(durable(tmp_path)) is Code.SYMLINK_REFUSED


def test_artifacts_stay_in_the_approved_roots(tmp_path):
    policy = SafeIoPolicy(approved_roots=[tmp_path / "approved"])
    assert refusal(durable(tmp_path, io_policy=policy)) is Code.PATH_REFUSED
    assert not (tmp_path / "artifacts").exists()


def test_a_digest_shows_a_change_that_keeps_size_and_time(tmp_path):
    policy = SafeIoPolicy(require_digests=True)
    data = tmp_path / "artifacts" / f"{key_of(durable(tmp_path, io_policy=policy).ok())}.parquet"
    assert durable(tmp_path, io_policy=policy).ok()["costly"].status is Status.REUSED
    before = data.stat()
    data.write_bytes(bytes(before.st_size))
    os.utime(data, ns=(before.st_atime_ns, before.st_mtime_ns))
    bench = durable(tmp_path, io_policy=policy)

    assert bench.ok()["costly"].status is Status.SUCCEEDED
    assert ids(bench.out) == [2]
