import enum
import threading
import uuid
from datetime import datetime
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from moltres import Database, col
from pipeline_builder_base.errors import ValidationError
from sql_pipeline_builder import LogWriter, SqlPipelineBuilder
from sqlalchemy.orm import Session, declarative_base

from tests.support.databases import url  # noqa: F401 - a fixture
from tests.support.postgres import free_port

pytestmark = pytest.mark.parametrize("url", ["sqlite", "postgresql"], indirect=True)
Base = declarative_base()


class Event(Base):
    __tablename__ = "events"
    id = sa.Column(sa.Integer, primary_key=True)
    user = sa.Column(sa.String)
    value = sa.Column(sa.Integer)
    at = sa.Column(sa.DateTime)


class Clean(Base):
    __tablename__ = "clean"
    id = sa.Column(sa.Integer, primary_key=True)
    user = sa.Column(sa.String(5))
    value = sa.Column(sa.Integer)
    at = sa.Column(sa.DateTime)


class Total(Base):
    __tablename__ = "totals"
    user = sa.Column(sa.String, primary_key=True)
    total = sa.Column(sa.Integer)


@pytest.fixture
def session(url):  # noqa: F811
    engine = sa.create_engine(url)
    Event.__table__.create(engine)
    with Session(engine) as opened:
        add(opened, (1, "a", 10, 1), (2, "a", None, 2), (3, "b", 5, 2), (4, None, 1, 1))
        yield opened
    engine.dispose()


def add(session, *rows):
    """Left uncommitted, as a user may leave them."""
    session.add_all(Event(id=i, user=u, value=v, at=datetime(2026, 1, d)) for i, u, v, d in rows)


def rows(session, *columns):
    return sorted(map(tuple, session.query(*columns)), key=repr)


def orm(session):
    def totals(session, silvers):
        return silvers["clean"].with_entities(Clean.user, sa.func.sum(Clean.value)).group_by("user")

    return SimpleNamespace(
        source=lambda: session.query(Event),
        rule=Event.user.is_not(None),
        clean=lambda session, events, silvers: events.filter(Event.id < 100),
        totals=totals,
    )


def core(session):
    flavor = orm(session)
    flavor.source = lambda: sa.select(Event)
    return flavor


def moltres(session):
    from moltres.expressions import functions as F

    database = Database.from_engine(session.bind)

    def totals(session, silvers):
        return silvers["clean"].group_by("user").agg(F.sum(col("value")).alias("total"))

    return SimpleNamespace(
        source=lambda: database.table("events").select(),
        rule=col("user").is_not_null() & (col("user") != " :x 5%"),
        clean=lambda session, events, silvers: events.select().where(col("id") < 100),
        totals=totals,
    )


def builder_for(session, flavor=None, rate=50, **silver):
    flavor = flavor or orm(session)
    silver = {
        "transform": flavor.clean,
        "rules": {"id": []},
        "watermark_col": "at",
        "model_class": Clean,
    } | silver
    rates = {"min_bronze_rate": rate, "min_silver_rate": 0}
    return (
        SqlPipelineBuilder(session=session, schema="analytics", verbose=False, **rates)
        .with_bronze_rules(name="events", rules={"user": [flavor.rule]}, incremental_col="at")
        .add_silver_transform(name="clean", source_bronze="events", table_name="t", **silver)
    )


def pipeline_for(session, flavor=None, **options):
    gold = {"name": "totals", "rules": {"user": []}, "table_name": "totals", "model_class": Total}
    builder = builder_for(session, flavor, **options)
    return builder.add_gold_transform(
        transform=(flavor or orm(session)).totals, **gold
    ).to_pipeline()


def load(pipeline, source=None):
    return pipeline.run_initial_load({"events": source or pipeline.session.query(Event)})


@pytest.mark.parametrize("make", [orm, core, moltres])
def test_a_load_then_increments_with_late_ties(session, make):
    flavor = make(session)
    pipeline = pipeline_for(session, flavor)
    result = pipeline.run_initial_load({"events": flavor.source()}).raise_for_errors()
    fields = "step_name rows_processed rows_written validation_rate table_fqn write_mode input_rows"
    assert [[getattr(step, name) for name in fields.split()] for step in result.step_results] == [
        ["events", 4, 0, 75.0, None, None, 4],
        ["clean", 3, 3, 100.0, "analytics.t", "overwrite", 3],
        ["totals", 2, 2, 100.0, "analytics.totals", "overwrite", 3],
    ]
    assert rows(session, Clean.id, Clean.value) == [(1, 10), (2, None), (3, 5)]
    add(session, (5, "b", 1, 2), (6, "c", 7, 3))
    for written in (2, 0):
        result = pipeline.run_incremental({"events": flavor.source()}).raise_for_errors()
        assert result.step_results[1].rows_written == written
    assert rows(session, Total.user, Total.total) == [("a", 10), ("b", 6), ("c", 7)]


def test_no_row_passes_through_python(session):
    inserts = []

    @sa.event.listens_for(session.bind, "before_cursor_execute")
    def record(connection, cursor, statement, *rest):
        inserts.extend([statement] * statement.startswith("INSERT INTO clean"))

    load(pipeline_for(session)).raise_for_errors()
    assert len(inserts) == 1 and "SELECT" in inserts[0]


def test_a_missed_threshold_or_a_failed_reload_keeps_the_tables(session):
    load(pipeline_for(session)).raise_for_errors()
    strict = load(pipeline_for(session, rate=90))
    assert [step.success for step in strict.step_results] == [False] * 3
    assert "below the threshold of 90%" in strict.step_results[0].error_message

    def colliding(session, events, silvers):
        return events.with_entities(sa.literal(1).label("id"), Event.user)

    def raising(session, events, silvers):
        session.execute(sa.text("SELECT * FROM nowhere"))

    for transform in (colliding, raising):
        result = load(pipeline_for(session, transform=transform))
        assert [step.success for step in result.step_results] == [True, False, False]
    assert rows(session, Clean.id) == [(1,), (2,), (3,)]
    assert rows(session, Total.total) == [(10,), (5,)]


@pytest.mark.parametrize(
    ("rule", "kept"),
    [
        (Event.value > 5, [(1,)]),
        (Clean.user == "b", [(3,)]),
        (sa.text("id = 2"), [(2,)]),
        (Event.id.in_(sa.select(sa.func.min(Event.id))), [(1,)]),
    ],
    ids=["unselected column", "target model", "text", "subquery"],
)
def test_what_a_rule_may_name(session, rule, kept):
    def two_columns(session, events, silvers):
        return events.with_entities(Event.id, Event.user)

    load(builder_for(session, transform=two_columns, rules={"x": [rule]}).to_pipeline())
    assert rows(session, Clean.id) == kept


def test_a_source_that_may_change_between_passes_is_fixed_first(session):
    threads = []

    def counting(session, events, silvers):
        threads.append((threading.current_thread(), events.count()))
        return events.filter(Event.value > 0)

    source = session.query(Event).order_by(Event.id).limit(2)
    load(builder_for(session, transform=counting).to_pipeline(), source).raise_for_errors()
    assert threads == [(threading.current_thread(), 2)]
    assert rows(session, Clean.id) == [(1,)]
    assert set(sa.inspect(session.bind).get_table_names()) == {"events", "clean", "_etlantic_state"}


def test_the_model_decides_types_and_defaults_and_may_change(session):
    class Wider(declarative_base()):
        __tablename__ = "clean"
        key = sa.Column(sa.String, primary_key=True, default=lambda: uuid.uuid4().hex)
        at = sa.Column(sa.Date)
        kind = sa.Column(sa.String, default="event")

    load(builder_for(session).to_pipeline()).raise_for_errors()
    load(builder_for(session, model_class=Wider).to_pipeline()).raise_for_errors()
    assert [(at.day, kind) for at, kind in rows(session, Wider.at, Wider.kind)] == [
        (1, "event"),
        (2, "event"),
        (2, "event"),
    ]


def test_a_type_that_converts_in_python_is_applied(session):
    class Masked(sa.TypeDecorator):
        impl, cache_ok = sa.String, True

        def process_bind_param(self, value, dialect):
            return "*" * len(value)

    class Private(declarative_base()):
        __tablename__ = "clean"
        id = sa.Column(sa.Integer, primary_key=True)
        user = sa.Column(Masked)

    for _ in ("create", "replace"):
        load(builder_for(session, model_class=Private).to_pipeline()).raise_for_errors()
        assert rows(session, Private.user) == [("*",)] * 3


def test_a_reload_keeps_the_views_on_a_table(session):
    pipeline = pipeline_for(session)
    load(pipeline).raise_for_errors()
    session.execute(sa.text("CREATE VIEW recent AS SELECT id FROM clean"))
    load(pipeline).raise_for_errors()
    assert session.scalar(sa.text("SELECT count(*) FROM recent")) == 3


def test_moltres_frames_join(session):
    flavor = moltres(session)

    def joined(session, events, silvers):
        others = flavor.source().select(col("id").alias("other")).where(col("id") > 1)
        return events.join(others, on=[("id", "other")]).select("id", "user")

    result = load(builder_for(session, flavor, transform=joined).to_pipeline(), flavor.source())
    assert result.raise_for_errors() and rows(session, Clean.id) == [(2,), (3,)]


def test_mistakes_are_refused_as_a_step_is_added(session):
    with pytest.raises(ValidationError, match="requires a SQLAlchemy model_class"):
        builder_for(session, model_class=None)
    with pytest.raises(ValidationError, match="not a SQLAlchemy or Moltres expression"):
        builder_for(session, rules={"id": ["not_null"]})


def test_an_unreachable_database_is_named(url):  # noqa: F811
    gone = f"postgresql://u:s3cret@127.0.0.1:{free_port()}/d"
    gone = gone if url.startswith("postgresql") else f"{url}/no/such/folder"
    result = load(pipeline_for(Session(sa.create_engine(gone))))
    assert "Could not connect to" in result.step_results[0].error_message
    assert "s3cret" not in result.to_json()


def test_the_engine_does_each_part_of_a_step(session):
    builder = builder_for(session)
    engine, silver = builder.sql_engine, builder.silver_steps["clean"]
    checked = engine.validate_source(builder.bronze_steps["events"], session.query(Event))
    assert (checked.valid_rows, checked.invalid_rows, checked.source.count()) == (3, 1, 3)
    written = engine.write_target(silver, engine.transform_source(silver, checked.source).source)
    assert (written.written_rows, written.error, session.query(Clean).count()) == (3, None, 3)


def test_the_log_has_a_row_for_the_run_and_each_step(session, schema):
    result, log = load(pipeline_for(session)), LogWriter(session, f"{schema}_logs", "runs")
    assert log.read() == []
    log.append(result, run_id="old")
    assert log.create_table(result, run_id="R", metadata={"a": 1})["rows_written"] == 4
    with pytest.raises(sa.exc.IntegrityError):
        log.append(result, run_id="R")
    found = log.read()
    assert [(row["run_id"], row["phase"], row["metadata"]) for row in found] == [
        ("R", "pipeline", {"a": 1}),
        ("R:1", "bronze", {}),
        ("R:2", "silver", {}),
        ("R:3", "gold", {}),
    ]
    assert len(found[0]) == 28


def test_an_empty_source_loads_and_later_rows_follow(session):
    pipeline = pipeline_for(session)
    result = load(pipeline, session.query(Event).filter(sa.false())).raise_for_errors()
    assert [step.validation_rate for step in result.step_results] == [0.0] * 3
    pipeline.run_incremental({"events": session.query(Event)}).raise_for_errors()
    assert rows(session, Clean.id) == [(1,), (2,), (3,)]


def test_a_reload_is_atomic_on_an_autocommit_engine(session):
    def colliding(session, events, silvers):
        return events.with_entities(sa.literal(1).label("id"))

    session.commit()
    with Session(session.bind.execution_options(isolation_level="AUTOCOMMIT")) as other:
        load(pipeline_for(other)).raise_for_errors()
        assert not load(pipeline_for(other, transform=colliding)).success
    assert rows(session, Clean.id) == [(1,), (2,), (3,)]


def test_a_run_inside_the_callers_transaction_ends_with_it(session):
    session.commit()
    with session.bind.connect() as connection:
        connection.begin()
        inner = Session(connection)
        load(pipeline_for(inner)).raise_for_errors()
        assert rows(inner, Clean.id) == [(1,), (2,), (3,)]
        connection.rollback()
    assert not sa.inspect(session.bind).has_table("clean")


def test_enums_json_and_uuids_keep_their_values(session, schema):
    class Values:
        id = sa.Column(sa.Uuid, primary_key=True)
        day = sa.Column(sa.Enum(enum.Enum("Day", "MON TUE")))
        extra = sa.Column(sa.JSON)
        price = sa.Column(sa.Numeric(6, 2))

    base, own = declarative_base(), f"{schema}_x" if session.bind.name == "postgresql" else None
    source = type("Source", (Values, base), {"__tablename__": "source"})
    target = type(
        "Target", (Values, base), {"__tablename__": "t", "__table_args__": {"schema": own}}
    )
    source.__table__.create(session.connection())
    session.add(source(id=uuid.uuid4(), day="TUE", extra={"a": [1]}, price=1.25))
    flavor = SimpleNamespace(rule=source.price > 1, clean=lambda session, rows, silvers: rows)
    pipeline = builder_for(session, flavor, model_class=target).to_pipeline()
    for _ in ("create", "replace"):
        load(pipeline, session.query(source)).raise_for_errors()
    assert rows(session, *target.__table__.c) == rows(session, *source.__table__.c) != []


def halves(query):
    return query.filter(Event.id < 2).union_all(query.filter(Event.id >= 2))


@pytest.mark.parametrize("columns", [(Event,), (Event.at, Event.user, Event.id)])
def test_a_transform_may_return_a_union(session, columns):
    def both(session, events, silvers):
        return halves(events.with_entities(*columns))

    load(pipeline_for(session, transform=both, rules={"id": [Event.id != 2]})).raise_for_errors()
    assert rows(session, Clean.id, Clean.user) == [(1, "a"), (3, "b")]


def test_a_source_that_is_a_union_keeps_its_watermark(session):
    pipeline, source = pipeline_for(session), halves(session.query(Event))
    load(pipeline, source).raise_for_errors()
    add(session, (5, "c", 1, 3))
    pipeline.run_incremental({"events": source}).raise_for_errors()
    assert rows(session, Clean.id) == [(1,), (2,), (3,), (5,)]


def test_a_source_that_is_no_query_is_named(session):
    with pytest.raises(TypeError, match="'events': list"):
        load(pipeline_for(session), session.query(Event).all())
