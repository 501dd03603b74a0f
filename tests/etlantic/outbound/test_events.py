import shutil
import ssl
import subprocess
from dataclasses import replace
from datetime import datetime

import pytest

from etlantic import (
    Code,
    Data,
    DiagnosticError,
    Extract,
    JsonLinesHistory,
    Load,
    MaterializationPolicy,
    OutboundEvent,
    Pipeline,
    PipelinePlan,
    Profile,
    RunInterrupted,
    RunRequest,
    RunSelection,
    Secret,
    Status,
    Webhook,
    load_profile,
)
from etlantic.outbound import Reply
from tests.support.graphs import codes, ids, memory
from tests.support.webhooks import AT_ONCE, LOOPBACK, FakeNetwork, receiver


class Order(Data):
    id: int


class Ready(Data):
    step: str
    rows: int
    finished_at: datetime


class Ended(Data):
    status: str


class Broken(Data):
    code: str
    error: str


class Orders(Pipeline):
    raw = Extract[Order](asset="raw")
    out = Load(input=raw.result, asset="out")
    ready = OutboundEvent(Ready, on="artifact.materialized", of=out, to="ops")


class Chatty(Orders):
    done = OutboundEvent(Ended, on="run.completed", to="ops")
    failed = OutboundEvent(Broken, on="run.failed", to="ops")
    bad_input = OutboundEvent(Broken, on="step.failed", of=Orders.raw, to="ops")


def profile(rows=({"id": 1}, {"id": 2}), **settings):
    return Profile(assets={"raw": memory(list(rows)), "out": memory()}, **settings)


def over_loopback(url, **options):
    webhook = Webhook(url, retry=AT_ONCE, **options)
    return profile(webhooks={"ops": webhook}, outbound_policy=LOOPBACK)


def events(network):
    return [body["event"] for body in network.bodies]


def test_an_event_reaches_a_real_server(monkeypatch):
    monkeypatch.setenv("HOOK", "Bearer abc123")
    with receiver() as server:
        headers = {"Authorization": Secret.from_env("HOOK")}
        result = Orders.run(over_loopback(f"{server.url}/in?a=1", headers=headers))

    ((path, headers, body),) = server.received
    assert (path, headers["Authorization"]) == ("/in?a=1", "Bearer abc123")
    assert (body["format"], body["run_id"]) == ("etlantic.event/1", result.run_id)
    assert Ready(**body["data"]) == Ready(step="out", rows=2, finished_at=result["out"].finished_at)
    assert codes(result) == [Code.DELIVERED]


def test_a_busy_silent_or_moved_server_gets_the_same_event_again():
    with receiver(503, None, 307) as server:
        result = Orders.run(over_loopback(server.url))
    assert [path for path, _, _ in server.received] == ["/", "/", "/", "/moved"]
    assert len({(headers["Idempotency-Key"], b["id"]) for _, headers, b in server.received}) == 1
    assert codes(result) == [Code.DELIVERED]


@pytest.mark.skipif(not shutil.which("openssl"), reason="Needs openssl, to make a certificate.")
@pytest.mark.parametrize(("name", "delivered"), [("hooks.test", True), ("other.test", False)])
def test_tls_verifies_the_name_and_connects_to_the_address(tmp_path, monkeypatch, name, delivered):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    subject = ["-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}"]
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *subject, *files], check=True, capture_output=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    with receiver(tls=tls) as server:
        host = f"hooks.test:{server.server_port}"
        result = Orders.run(over_loopback(f"https://{host}", resolver=lambda *_: ["127.0.0.1"]))

    assert [headers["Host"] for _, headers, _ in server.received] == [host] * delivered
    assert ("CERTIFICATE_VERIFY_FAILED" in result.diagnostics[0].message) != delivered


FAILURES = {
    "refused": (lambda: FakeNetwork(Reply(400)), 1, Code.DELIVERY_FAILED),
    "down": (lambda: FakeNetwork(TimeoutError("timed out")), 3, Code.DELIVERY_FAILED),
    "denied": (
        lambda: FakeNetwork(addresses={"hooks.test": ["10.0.0.8"]}),
        0,
        Code.OUTBOUND_DENIED,
    ),
}


@pytest.mark.parametrize("required", [False, True])
@pytest.mark.parametrize("failure", FAILURES)
def test_a_failed_delivery_is_reported_and_the_commit_stands(tmp_path, caplog, failure, required):
    make, attempts, code = FAILURES[failure]
    network, history = make(), JsonLinesHistory(tmp_path / "runs.jsonl")
    pipeline = type("Orders", (Orders,), {"ready": replace(Orders.ready, required=required)})
    bound = profile(history=history, **network.settings())

    result = pipeline.run(bound)

    assert (codes(result), len(network.requests), result.success) == (
        [code],
        attempts,
        not required,
    )
    assert (result["out"].status, result["out"].materialization.rows) == (Status.SUCCEEDED, 2)
    assert ids(bound.assets["out"]) == [1, 2]
    assert history.recent() == [result]
    assert code in caplog.text


def test_ctrl_c_during_a_delivery_leaves_a_report():
    network = FakeNetwork(KeyboardInterrupt())
    with pytest.raises(RunInterrupted) as raised:
        Chatty.run(profile(**network.settings()))
    assert (codes(raised.value.result), len(network.requests)) == ([Code.DELIVERY_FAILED] * 2, 1)
    assert raised.value.result["out"].materialization.rows == 2


def test_each_event_waits_for_its_occasion():
    good, bad = FakeNetwork(), FakeNetwork()
    Chatty.run(profile(**good.settings()))
    Chatty.run(profile([{"id": 1}, {"id": None}], **bad.settings()))
    assert (events(good), events(bad)) == (["ready", "done"], ["bad_input", "failed"])
    assert {body["data"]["code"] for body in bad.bodies} == {"PMGATE601"}


def test_nothing_is_sent_about_what_does_not_run_or_write():
    network = FakeNetwork()
    Chatty.run(profile(), RunRequest(materialization=MaterializationPolicy.none()))
    Orders.run(profile(**network.settings()), RunRequest(selection=RunSelection.only("raw")))
    assert codes(Chatty.run(profile(webhooks={"ops": None}))) == network.requests == []


def test_a_built_payload_is_checked_against_its_type():
    class Built(Orders):
        ready = None
        right = OutboundEvent(
            Order, on="run.completed", to="ops", build=lambda run: Order(id=len(run.steps))
        )
        wrong = OutboundEvent(Order, on="run.completed", to="ops", build=lambda run: {"id": "x"})

    network = FakeNetwork()
    result = Built.run(profile(**network.settings()))
    assert codes(result) == [Code.DELIVERED, Code.DELIVERY_FAILED]
    assert [body["data"] for body in network.bodies] == [{"id": len(result.steps)}]


def test_a_subpipeline_brings_its_events():
    class Outer(Pipeline):
        eu = Orders.subpipeline()

    network = FakeNetwork()
    Outer.run(profile(**network.settings()))
    assert [(body["event"], body["data"]["step"]) for body in network.bodies] == [
        ("eu/ready", "eu/out")
    ]


class Mistyped(Data):
    rows: str


@pytest.mark.parametrize(
    ("payload", "of", "code"),
    [
        (Order, "out", Code.INCOMPATIBLE),
        (Mistyped, "out", Code.INCOMPATIBLE),
        (Ready, "raw", Code.INCOMPATIBLE),
        (Ready, "uot", Code.UNKNOWN_NODE),
        (Ready, Extract(asset="stranger"), Code.BAD_DECLARATION),
    ],
)
def test_validation_finds_an_event_that_could_not_be_sent(payload, of, code):
    class Wrong(Orders):
        ready = OutboundEvent(payload, on="artifact.materialized", of=of, to="ops")

    (found,) = Wrong.validate().errors
    assert (found.code, found.location.file) == (code, __file__)


@pytest.mark.parametrize(
    "wrong", [{"on": "done"}, {"of": "out"}, {"to": "https://a.test"}, {"payload": dict}]
)
def test_a_malformed_declaration_is_refused(wrong):
    with pytest.raises(DiagnosticError, match="PMDEF001"):
        OutboundEvent(**{"payload": Ended, "on": "run.completed", "to": "ops", **wrong})


def test_planning_refuses_an_unbound_or_denied_webhook_and_looks_nothing_up():
    network = FakeNetwork()
    assert codes(Orders.validate(profile())) == [Code.UNBOUND_DESTINATION]
    assert codes(Orders.validate(profile(**network.settings("https://a.test")))) == ["PMSEC120"]
    plan = Orders.plan(profile(**network.settings()))
    assert "ready sends Ready(step, rows, finished_at) to 'ops'" in repr(plan.explain())
    assert PipelinePlan.from_json(plan.to_json()) == plan
    assert (network.lookups, "hooks.test" in plan.to_json()) == ([], False)


def test_events_are_in_the_documents_and_come_back_from_them(tmp_path):
    from etlantic import diff, generate, load_pipeline
    from etlantic.generation.folder import update

    update(tmp_path, files := generate(Chatty), ".generated.json")
    loaded, network = load_pipeline(tmp_path), FakeNetwork()
    bound = profile(**network.settings())

    assert all("Outbound events" in files[page] for page in ("index.html", "interface.md"))
    assert loaded.plan(bound).fingerprint == Chatty.plan(bound).fingerprint
    assert (loaded.run(bound).success, network.bodies[0]["data"]["rows"]) == (True, 2)
    assert "breaking: outbound event 'done': removed" in map(str, diff(Chatty, Orders))


def test_webhooks_can_be_configured(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOOK_TOKEN", "abc123")
    (tmp_path / "in.csv").write_text("id\n1\n")
    with receiver() as server:
        (tmp_path / "etlantic.toml").write_text(f"""
            [profiles.local]
            assets = {{ raw = "in.csv", out = "out.csv" }}
            webhooks.ops = {{ url = "{server.url}", headers = {{ Key = "${{HOOK_TOKEN}}" }} }}
            webhooks.audit = false
            [profiles.local.outbound_policy]
            allowed_hosts = ["127.0.0.1"]
            allowed_schemes = ["http"]
            allowed_networks = ["127.0.0.1"]
            timeout = 120
        """)
        Orders.run("local")
    assert [headers["Key"] for _, headers, _ in server.received] == ["abc123"]
    assert load_profile("local").webhooks["audit"] is None
