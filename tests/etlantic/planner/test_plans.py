import json
import subprocess
import sys
from dataclasses import FrozenInstanceError

import pytest

from etlantic import (
    Code,
    DiagnosticError,
    IncrementalStrategy,
    PersistencePolicy,
    PipelinePlan,
    Profile,
    QualityGate,
    QualityPolicy,
    RetryPolicy,
    Secret,
    WriteIntent,
)
from etlantic.storage import Memory
from tests.support.graphs import Bench, codes, ids, ref, sink, source, step


def busy_plan():
    late = IncrementalStrategy.watermark("at", overlap="5 minutes")
    return Bench(
        source(incremental=late),
        step(
            "clean",
            "raw",
            parameters={"kinds": {"b", "a"}, "api_token": "hunter22"},
            retry=RetryPolicy(),
        ),
        step("wide", "clean", on="pandas", engine="pandas"),
        sink("a", "wide", write=WriteIntent.merge(["id"])),
        sink("b", "clean", write=WriteIntent.merge(["id"])),
        assets={name: Memory(name=name) for name in ("raw", "a", "b")},
    ).plan("incremental")


def test_a_plan_is_frozen_and_survives_json_without_secrets():
    plan = busy_plan()

    assert PipelinePlan.from_json(plan.to_json()) == plan
    assert "hunter22" not in plan.to_json() + repr(plan.explain())
    with pytest.raises(FrozenInstanceError):
        plan.intent = "refresh"
    with pytest.raises(DiagnosticError, match=r"etlantic\.plan/9"):
        PipelinePlan.from_json(plan.to_json().replace("etlantic.plan/1", "etlantic.plan/9"))


def test_a_plan_is_the_same_in_another_process():
    code = f"from {__name__} import busy_plan; print(busy_plan().fingerprint)"
    printed = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert printed.stdout.strip() == busy_plan().fingerprint


def fan_out(**options):
    readers = [step(name, "normalized") for name in "ab"]
    other = step("c", "normalized", on="pandas", engine="pandas")
    return Bench(source(), step("normalized", "raw"), *readers, other, sink("out", "c"), **options)


def test_explain_gives_groups_path_boundaries_and_findings():
    explanation = fan_out().plan().explain()

    assert explanation.execution_groups == (("raw",), ("normalized",), ("a", "b", "c", "out"))
    assert explanation.critical_path == ("raw", "normalized", "c", "out")
    assert explanation.parallel_candidates == (("a", "b", "c"),)
    assert explanation.materialization_boundaries == ("c", "out")
    assert list(map(str, explanation.findings)) == [
        'PMPLAN201: Node "c" introduces a cross-backend materialization.',
        'PMPLAN214: Three downstream nodes reuse "normalized"; consider persistence.',
    ]


def test_rows_cross_engines_only_where_the_plan_says():
    bench = fan_out(persist={ref("normalized"): PersistencePolicy.when_reused()})

    result = bench.ok()

    assert codes(bench.plan().findings) == [Code.CROSS_BACKEND]
    assert (result["c"].engine, ids(bench.out)) == ("pandas", [1, 2])
    no_fallback = Bench(source(), step("c", "raw", on="pandas"))
    assert codes(no_fallback.faults()) == [Code.NO_IMPLEMENTATION]


def test_a_cycle_is_refused_with_its_path():
    (fault,) = Bench(step("a", "b"), step("b", "a")).faults()
    assert str(fault).startswith("PMGRAPH001: Circular dependency detected: a -> b -> a.")
    assert fault.location.file.endswith("graphs.py")


@pytest.mark.parametrize(
    ("strategy", "write", "request_"),
    [
        (IncrementalStrategy.cursor("id"), WriteIntent.replace(), {}),
        (IncrementalStrategy.cursor("id"), WriteIntent.skip_if_exists(), {}),
        (IncrementalStrategy.watermark("id", overlap=5), WriteIntent.append(), {}),
        (IncrementalStrategy.watermark("id", ordering="descending"), None, {}),
        (IncrementalStrategy.snapshot_diff(["id"]), WriteIntent.append(), {}),
        (IncrementalStrategy.change_feed(), None, {"backfill": (1, 2)}),
        (None, None, {"backfill": (1, 2)}),
        (None, WriteIntent.append(), {"intent": "incremental"}),
    ],
)
def test_a_combination_that_could_lose_or_repeat_rows_is_refused(strategy, write, request_):
    bench = Bench(source(incremental=strategy), sink("out", "raw", write=write))
    assert set(codes(bench.faults(**request_))) == {Code.UNSUPPORTED_INCREMENT}


def test_a_store_without_state_or_a_change_feed_is_refused(tmp_path):
    nodes = source(incremental=IncrementalStrategy.change_feed()), sink("out", "raw")
    assert codes(Bench(*nodes, assets={"out": tmp_path / "o.csv"}).faults()) == [
        Code.UNSUPPORTED_WRITE
    ]
    assert codes(Bench(*nodes, assets={"raw": tmp_path / "i.csv"}).faults()) == [
        Code.UNSUPPORTED_INCREMENT
    ]


def test_a_profile_shows_its_resolved_values_and_no_secret():
    profile = Profile.production(
        engine_options={"url": "postgresql://me:hunter22@db/x", "password": "hunter22"},
        assets={"raw": "in.csv"},
        resources={"token": Secret.from_env("TOKEN")},
    )

    shown = json.loads(profile.to_json())

    assert "hunter22" not in profile.to_json() + repr(profile)
    assert (shown["retry"]["attempts"], shown["policies"]["production"]) == (3, 0.99)
    assert (Profile.testing().concurrency, Profile.development().retry) == (1, None)


def test_a_pass_rate_given_in_percent_is_refused():
    gate = QualityGate(name="checked", input=ref("raw"), policy=QualityPolicy("loose", 95))
    bench = Bench(source(), gate)
    (error,) = bench.pipeline.validate(bench.profile).errors
    assert (error.node, error.hint) == ("checked", "It is a fraction: write 0.95 for 95%.")
