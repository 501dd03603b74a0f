"""What is refused before any data is read, and how the refusal reads."""

import linecache

import pytest
from pydantic import SecretStr

from etlantic import (
    Code,
    Data,
    DiagnosticError,
    Extract,
    Input,
    Load,
    Output,
    Parameter,
    Pipeline,
    Profile,
    Transformation,
)
from etlantic.storage import Memory
from etlantic.transform import Window, read_transform_plan
from etlantic.transform import functions as F

pytestmark = pytest.mark.only("embedded")


class Person(Data):
    name: str
    age: int


def pipeline_of(function, native=None, **options):
    class Step(Transformation):
        t: Input[Person]
        least: Parameter[int] = 18
        result: Output[Person]

    if function:
        Step.portable(**options)(function) if options else Step.portable(function)
    if native:
        Step.implementation("polars")(native)

    class People(Pipeline):
        raw: Extract[Person] = Extract(asset="raw")
        step = Step.step(t=raw.result)
        again = Step.step(t=step.result)
        out = Load(input=again.result, asset="out")

    return People


def profile(policy="prefer"):
    assets = {"raw": Memory([{"name": "Ada", "age": 36}]), "out": Memory()}
    return Profile(engine="polars", assets=assets, portable_transform_policy=policy)


REFUSED = [
    (lambda t, least: t.filter(F.col("agee") > 1), Code.UNKNOWN_COLUMN, "Did you mean 'age'?"),
    (lambda t, least: t.filter(t.nmae == "a"), Code.NOT_PORTABLE, "Did you mean 'name'?"),
    (lambda t, least: t.filter(F.col("name") > least), Code.ILL_TYPED, "'name' is string"),
    (lambda t, least: t.withColumn("x", F.lower("age")), Code.ILL_TYPED, "'age' is bigint"),
    (lambda t, least: t.filter(t.age), Code.ILL_TYPED, "needs a boolean"),
    (lambda t, least: t.filter(t.age.isin(2, None)), Code.ILL_TYPED, "cannot hold None"),
    (lambda t, least: t if t.age > 1 else None, Code.NOT_PORTABLE, "no truth value"),
    (lambda t, least: t.limit(t.count()), Code.NOT_PORTABLE, "count() is an action"),
    (lambda t, least: t.repartition(2), Code.NOT_PORTABLE, "is physical"),
    (lambda t, least: t.filter(lambda row: True), Code.NOT_PORTABLE, "A lambda"),
    (lambda t, least: t.filter("age > 1"), Code.NOT_PORTABLE, "SQL strings"),
    (lambda t, least: t.select("age + 1"), Code.NOT_PORTABLE, "SQL strings"),
    (lambda t, least: t.select(F.lowr("name")), Code.NOT_PORTABLE, "Did you mean 'lower'?"),
    (lambda t, least: t.filter(F.sum("age") > 1), Code.NOT_PORTABLE, "agg()"),
    (lambda t, least: t.withColumn("r", F.rank()), Code.NOT_PORTABLE, "needs a window"),
    (
        lambda t, least: t.withColumn("r", F.rank().over(Window.partitionBy("age"))),
        Code.NOT_PORTABLE,
        "orderBy",
    ),
    (lambda t, least: t.filter(t.name == SecretStr("x")), Code.SECRET_IN_PLAN, "secret"),
    (lambda t, least: t.filter(t.name == "pg://u:pw@h"), Code.SECRET_IN_PLAN, "u:***@h"),
    (lambda t, least: t.join(t, "age"), Code.AMBIGUOUS_COLUMN, "'name', which is a collision"),
    (
        lambda t, least: t.alias("a").join(t.alias("b"), "age").select("name"),
        Code.AMBIGUOUS_COLUMN,
        "'a.name'",
    ),
    (lambda t, least: t.join(t), Code.NOT_PORTABLE, "how='cross'"),
    (lambda t, least: t.union(t.select("age", "name")), Code.ILL_TYPED, "In the union"),
    (lambda t, least: t.drop("nope"), Code.UNKNOWN_COLUMN, "'nope'"),
]


@pytest.mark.parametrize(("function", "code", "words"), REFUSED)
def test_a_fault_is_reported_at_the_users_line(function, code, words):
    error = pipeline_of(function).validate(profile=profile()).errors[0]
    assert (error.code, error.node) == (code, "step")
    assert words in str(error)
    assert "lambda t, least" in linecache.getline(error.location.file, error.location.line)


@pytest.mark.parametrize(
    ("function", "code", "words"),
    [
        (lambda people, least: people, Code.PORTABLE_SIGNATURE, "must take 't', 'least'"),
        (lambda t, least: t.withColumnRenamed("age", "ages"), Code.OUTPUT_MISMATCH, "'ages'?"),
        (lambda t, least: t.withColumn("age", t.age / 2), Code.OUTPUT_MISMATCH, "is double"),
        (lambda t, least: {"result": t, "more": t}, Code.OUTPUT_MISMATCH, "'more'"),
        (lambda t, least: None, Code.OUTPUT_MISMATCH, "return statement"),
    ],
)
def test_a_definition_must_fit_its_ports(function, code, words):
    with pytest.raises(DiagnosticError) as raised:
        pipeline_of(function).plan(profile=profile())
    assert raised.value.diagnostics[0].code == code and words in str(raised.value)


@pytest.mark.parametrize(
    ("policy", "columns"),
    [
        ("suffix", ["age", "name", "name_right"]),
        ("prefer_left", ["age", "name"]),
        ("prefer_right", ["age", "name"]),
    ],
)
def test_a_collision_policy_settles_shared_names(engine, policy, columns):
    from etlantic.testing.portable import Table, run_portable

    left, right = (Table({"name": "string", "age": "bigint"}, [(name, 1)]) for name in "lr")
    (row,) = run_portable(
        engine, lambda a, b: a.join(b, "age", collision_policy=policy), a=left, b=right
    )
    assert (list(row), row["name"]) == (columns, "r" if policy == "prefer_right" else "l")


def test_long_chains_compile(engine):
    from etlantic.testing.portable import Table, run_portable

    def build(t):
        kept = t.n > 0
        for number in range(600):
            kept &= t.n != -number
        t = t.filter(kept)
        for _ in range(25):
            t = t.withColumn("n", F.col("n") + 1)
        return t

    assert run_portable(engine, build, t=Table({"n": "bigint"}, [(1,), (0,)])) == [{"n": 26}]


def test_the_plan_shows_the_compiler_fusion_and_nondeterminism():
    plan = pipeline_of(lambda t, least: t.dropDuplicates(["age"]).limit(least)).plan(
        profile=profile()
    )
    portable = plan["step"].portable
    assert (portable.compiler, portable.region) == ("polars", ("step", "again"))
    assert len(portable.nondeterminism) == 2
    assert "not deterministic: limit() without orderBy()" in repr(plan.explain())
    assert type(plan).from_json(plan.to_json()) == plan
    ordered = pipeline_of(lambda t, least: t.orderBy("name").dropDuplicates(["age"]).limit(1))
    assert ordered.plan(profile=profile())["step"].portable.nondeterminism == ()


def test_rows_that_the_engine_picks_are_refused_by_a_strict_profile_until_accepted():
    def any_two(t, least):
        return t.limit(2)

    strict = Profile.testing(assets=profile().assets)
    warned = pipeline_of(any_two).validate(profile())
    assert warned.valid
    assert {found.code for found in warned.diagnostics} == {Code.NONDETERMINISTIC}
    assert not pipeline_of(any_two).validate(strict).valid
    assert pipeline_of(any_two, nondeterministic=True).validate(strict).diagnostics == ()

    dated = pipeline_of(lambda t, least: t.filter(F.year(F.current_date()) > F.col("age")))
    assert dated.validate(strict).diagnostics == ()


@pytest.mark.parametrize("accepted", [False, True])
def test_a_stored_plan_remembers_whether_it_accepts_nondeterminism(accepted):
    graph = pipeline_of(lambda t, least: t.limit(2), nondeterministic=accepted).graph
    stored = read_transform_plan(graph["step"].portable.to_transform_plan())
    assert stored.definition.accepts_nondeterminism is accepted


def test_the_plan_fingerprints_what_each_compiler_claims():
    def fingerprint(engine):
        chosen = Profile(engine=engine, assets=profile().assets)
        return pipeline_of(keep).plan(chosen)["step"].portable.compiler_fingerprint

    assert fingerprint("polars") == fingerprint("polars") != fingerprint("pandas")


def keep(t, least):
    return t


def inexact(t, least):
    return t.filter(t.age / 2 % 1.5 >= 0)


@pytest.mark.parametrize(
    ("policy", "function", "native", "compiler", "falls_back"),
    [
        ("prefer", keep, keep, "polars", False),
        ("prefer", inexact, keep, None, True),
        ("require", keep, keep, "polars", False),
        ("native", keep, keep, None, False),
        ("native", keep, None, "polars", True),
    ],
)
def test_the_policy_chooses_and_a_fallback_is_never_silent(
    policy, function, native, compiler, falls_back
):
    pipeline = pipeline_of(function, native)
    step = pipeline.run(profile=profile(policy)).raise_for_errors()["step"]
    assert (step.compiler, bool(step.fallback)) == (compiler, falls_back)
    assert [found.code for found in step.diagnostics] == [Code.NATIVE_FALLBACK] * falls_back
    assert (
        "Fallback: 'step'" in repr(pipeline.plan(profile=profile(policy)).explain())
    ) == falls_back


@pytest.mark.parametrize(
    ("policy", "function", "native", "words"),
    [
        ("require", inexact, keep, "forbids native code"),
        ("require", None, keep, "no portable definition"),
        ("prefer", inexact, None, "cannot do 'float_mod' exactly"),
    ],
)
def test_what_cannot_run_as_asked_is_refused_at_planning(policy, function, native, words):
    assert words in str(pipeline_of(function, native).validate(profile=profile(policy)).errors[0])


def test_a_faulty_definition_is_found_without_a_profile():
    first, _ = pipeline_of(lambda t, least: t.filter(F.col("agee") > least)).validate().errors
    assert (first.node, "'age'" in first.hint) == ("step", True)
