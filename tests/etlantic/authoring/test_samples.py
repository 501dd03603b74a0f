"""The samples of the requirements, spelled as they are there."""

# ruff: noqa: F841

from contextlib import chdir
from types import SimpleNamespace

import pytest

from etlantic import (
    ArtifactKey,
    Code,
    Extract,
    IncrementalStrategy,
    Input,
    Load,
    MaterializationPolicy,
    Output,
    OutputRef,
    Parameter,
    PersistencePolicy,
    Pipeline,
    Profile,
    QualityAction,
    QualityGate,
    RetryPolicy,
    RunIntent,
    RunRequest,
    RunSelection,
    Transformation,
    ValidationResult,
    WriteIntent,
)
from tests.etlantic.authoring.shop import Customer, RawCustomer, ids, profile_for


class NormalizeCustomers(Transformation):
    customers: Input[RawCustomer]
    minimum_age: Parameter[int] = 18
    result: Output[Customer]


class ValidateCustomers(Transformation):
    customers: Input[Customer]
    valid: Output[Customer]
    rejected: Output[Customer]


class ScoreCustomers(Transformation):
    customers: Input[Customer]
    result: Output[Customer]


class PublishCustomers(ScoreCustomers):
    pass


class QuarantineCustomers(ScoreCustomers):
    pass


@NormalizeCustomers.implementation("polars")
def normalize(customers, minimum_age):
    return customers.sql(f"select * from self where age >= {minimum_age}")


@ValidateCustomers.implementation("polars")
def validate(customers):
    return {"valid": customers.head(1), "rejected": customers.slice(1)}


@ScoreCustomers.implementation("polars")
@ScoreCustomers.implementation("pandas")
def score(customers):
    return customers


class CustomerPipeline(Pipeline):
    raw: Extract[RawCustomer] = Extract(asset="raw")
    normalize_customers = NormalizeCustomers.step(customers=raw.result, tags={"daily"})
    publish_customers = Load(input=normalize_customers.result, asset="warehouse.customers")


pipeline = CustomerPipeline()


@pytest.fixture(autouse=True)
def project(tmp_path):
    (tmp_path / "in.csv").write_text("customer_id,name,age\n1,Ann,34\n2,Bo,19\n3,,7\n")
    assets = 'assets = {raw = "in.csv", "warehouse.customers" = "out.csv"}\n'
    (tmp_path / "etlantic.toml").write_text(
        f"[profiles.local]\n{assets}[profiles.production]\n{assets}"
        'plugin_allowlist = ["sparkforge-etlantic"]'
    )
    with chdir(tmp_path):
        yield tmp_path


def test_steps_wired_outside_a_class_and_gathered_later():
    raw = Extract[RawCustomer](asset="raw")
    normalized = NormalizeCustomers.step(
        customers=raw,
        minimum_age=21,
    )
    older = NormalizeCustomers.step(
        customers=raw.result,
        minimum_age=25,
    )
    scored = ScoreCustomers.step(customers=normalized.result)
    published = PublishCustomers.step(customers=scored.result)
    normalized.result.persist(
        policy=PersistencePolicy.when_reused(),
    )
    load = Load(input=normalized.result, asset="warehouse.customers")
    stored = Extract(asset="warehouse.customers")
    assert isinstance(normalized.result, OutputRef)

    members = {"raw": raw, "normalized": normalized, "scored": scored, "published": published}
    gathered = type("Gathered", (Pipeline,), {**members, "load": load})
    assert gathered.run("local").raise_for_errors()["load"].materialization.rows == 1
    assert list(gathered.graph.persist.values()) == [PersistencePolicy.when_reused()]


def test_named_results():
    class Named(Pipeline):
        raw: Extract[RawCustomer] = Extract(asset="raw")
        normalized = NormalizeCustomers.step(customers=raw.result)
        validated = ValidateCustomers.step(customers=normalized.result)

        published = PublishCustomers.step(customers=validated.valid)
        quarantined = QuarantineCustomers.step(customers=validated.rejected)

        good = Load(input=published.result, asset="customers")
        bad = Load(input=quarantined.result, asset="bad")

    Named.run(profile := profile_for(outputs=["customers", "bad"], engine="polars"))
    assert (ids(profile), ids(profile, "bad")) == ([1], [2])


def test_a_run_request(project):
    request = RunRequest(
        selection=RunSelection.until("normalize_customers"),
        materialization=MaterializationPolicy.none(),
        parameter_overrides={
            "normalize_customers": {"minimum_age": 21},
        },
    )

    result = pipeline.run(profile="local", request=request)

    assert result["normalize_customers:result"].validation.valid_records == 1
    assert not (project / "out.csv").exists()


@pytest.mark.parametrize(
    ("selection", "writes"),
    [
        (RunSelection.only("normalize_customers"), False),
        (RunSelection.until("publish_customers"), True),
        (RunSelection.from_("normalize_customers"), True),
        (RunSelection.between("normalize_customers", "publish_customers"), True),
        (RunSelection.upstream_of("publish_customers"), False),
        (RunSelection.downstream_of("normalize_customers"), True),
        (RunSelection.matching(tags={"daily"}), False),
    ],
    ids=str,
)
def test_the_selections(project, selection, writes):
    pipeline.run(profile="local", request=RunRequest(selection=selection)).raise_for_errors()
    assert (project / "out.csv").exists() is writes


def test_the_debug_session():
    with pipeline.debug(profile="local") as session:
        first = session.run_until("normalize_customers")
        session.override(
            "normalize_customers",
            parameters={"minimum_age": 21},
        )
        second = session.rerun(
            "normalize_customers",
            invalidate="downstream",
        )

    counts = [each["normalize_customers:result"].validation for each in (first, second)]
    assert [count.valid_records for count in counts] == [2, 1]


def test_the_artifact_key():
    run = SimpleNamespace(id="7")
    key = ArtifactKey(
        pipeline_id="customer_pipeline",
        run_id=run.id,
        step_id="normalize_customers",
        output_name="result",
    )
    made = pipeline.run(profile="local")["normalize_customers:result"].validation.valid_artifact
    assert (type(made.key), made.key.output_name) == (type(key), key.output_name)


def test_the_intents():
    names = ["standard", "initialize", "incremental", "refresh", "validate", "backfill", "replay"]
    assert [RunIntent[name.upper()].value for name in names] == names == list(RunIntent)


def test_strategies_writes_and_retries():
    strategies = [
        IncrementalStrategy.watermark(
            field="updated_at",
            ordering="ascending",
            overlap="5 minutes",
        ),
        IncrementalStrategy.cursor(key="event_sequence"),
        IncrementalStrategy.change_feed(version_key="commit_version"),
        IncrementalStrategy.snapshot_diff(keys=["customer_id"]),
    ]
    writes = [
        WriteIntent.append(),
        WriteIntent.replace(),
        WriteIntent.merge(keys=["customer_id"]),
        WriteIntent.skip_if_exists(),
    ]
    retry = RetryPolicy(
        attempts=3,
        backoff="exponential",
        retry_on={"transient"},
    )

    def planned(strategy, write):
        raw = Extract(asset="raw", incremental=strategy, retry=retry)
        members = {"raw": raw, "out": Load(input=raw, asset="customers", write=write)}
        return type("Planned", (Pipeline,), members).plan(profile_for())

    for strategy in strategies:
        assert planned(strategy, writes[2])["out"].write.increment.strategy == strategy
    for write in writes:
        assert planned(None, write)["out"].write.intent == write
    assert planned(None, None)["raw"].retry == retry


@pytest.mark.parametrize(("bad", "passes"), [(30, True), (300, False)])
def test_the_quality_gate(bad, passes):
    gate = QualityGate(
        contract=Customer,
        policy="production",
        on_failure=QualityAction.fail(),
        invalid_output="rejected_customers",
    )

    class Gated(Pipeline):
        raw = Extract[RawCustomer](asset="raw")
        published = Load(input=raw.result, asset="customers", quality=gate)

    rows = [{"customer_id": at, "name": "A", "age": -(at < bad)} for at in range(10_000)]
    profile = profile_for(rows, ["customers", "rejected_customers"], "polars")
    found = Gated.run(profile)["published:input"].validation
    assert (found.passed, found.rule_failures["age >= 0"]) == (passes, bad)
    assert ids(profile, "rejected_customers") == list(range(bad))
    assert len(ids(profile)) == (9_970 if passes else 0)


def test_the_validation_result():
    result = ValidationResult(
        evaluated_records=10_000,
        valid_records=9_970,
        invalid_records=30,
        pass_rate=0.997,
        passed=True,
        valid_artifact=...,
        invalid_artifact=...,
        diagnostics=(...),
    )
    assert result.valid_records / result.evaluated_records == result.pass_rate


def test_the_explanation():
    explanation = pipeline.explain(profile="production")

    assert explanation.execution_groups
    assert explanation.critical_path[-1] == "publish_customers"
    assert explanation.parallel_candidates == ()
    assert "publish_customers" in explanation.materialization_boundaries
    assert explanation.capability_fallbacks == ()
    assert explanation.findings == ()


def test_the_findings():
    class Busy(Pipeline):
        raw = Extract[RawCustomer](asset="raw")
        normalized = NormalizeCustomers.step(customers=raw.result)
        scored = ScoreCustomers.step(customers=normalized.result)
        quarantined = QuarantineCustomers.step(customers=normalized.result)
        publish_customers = PublishCustomers.step(customers=normalized.result, engine="pandas")

    assert {(found.code.value, found.message) for found in Busy.explain("local").findings} == {
        ("PMPLAN201", 'Node "publish_customers" introduces a cross-backend materialization.'),
        ("PMPLAN214", 'Three downstream nodes reuse "normalized"; consider persistence.'),
    }
    assert Code.CYCLE == "PMGRAPH001"


@pytest.mark.parametrize("template", [Profile.development, Profile.testing, Profile.production])
def test_the_profile_templates(project, template):
    class Customers(Pipeline):
        raw: Extract[RawCustomer] = Extract(asset="raw")
        normalized = NormalizeCustomers.step(customers=raw.result, minimum_age=21)
        published = Load(input=normalized.result, asset="customers")

    assets = {"raw": "in.csv", "customers": "out.parquet"}
    profile = template(engine="polars", assets=assets, plugin_allowlist=["sparkforge-etlantic"])
    Customers.validate(profile=profile).raise_for_errors()
    Customers.plan(profile=profile)
    Customers.run(profile=profile).raise_for_errors()
    assert (project / "out.parquet").exists()
