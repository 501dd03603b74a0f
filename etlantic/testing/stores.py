"""What a store must do. Checks of what it does not claim to do are skipped."""

from __future__ import annotations

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from etlantic.diagnostics import Code, DiagnosticError
from etlantic.graph import IncrementalStrategy, WriteIntent, WriteMode
from etlantic.plan import RunIntent
from etlantic.sdk import CHANGE_TYPE, Engine, Profile, Record, Storage
from etlantic.testing.frames import frame_of, rows_of
from etlantic.testing.harness import STOCK, Harness, WithProfile

FIRST = [("a", "007", 1), ("b", None, 2)]
KEY = ["shop", "sku"]


def _needs(claimed: object, what: str) -> None:
    if not claimed:
        pytest.skip(f"This store has no {what}.")


class StorageConformance(WithProfile):
    """Inherit from this in a class named `Test...`, and define `profile` and `storage`."""

    @pytest.fixture
    def storage(self) -> Storage:
        """Override this: a writable asset that does not exist yet."""
        raise NotImplementedError("Define a `storage` fixture in your test class.")

    @pytest.fixture
    def harness(self, profile: Profile, storage: Storage) -> Harness:
        return Harness(profile, storage)

    def test_a_replace_leaves_only_the_new_rows(self, harness: Harness, engine: Engine) -> None:
        assert not harness.target.exists(engine)
        assert harness.write(FIRST) == 2
        assert harness.stored() == FIRST
        assert harness.write([]) == 0
        assert harness.stored() == []

    def test_a_failed_run_changes_nothing(self, harness: Harness) -> None:
        harness.write(FIRST)
        assert harness.run([("c", "x", 3), ("d", "x", -1)]).errors[0].code is Code.BELOW_THRESHOLD
        assert harness.stored() == FIRST

    def test_an_append_lands_by_name_or_not_at_all(self, harness: Harness) -> None:
        _needs(WriteMode.APPEND in harness.target.write_modes, "append")
        append = WriteIntent.append()
        harness.write(FIRST, append)
        assert harness.write([(3, "x", "c")], append, schema=dict(reversed(STOCK.items()))) == 1
        narrow = harness.run([("d", 4)], append, schema={"shop": "string", "qty": "bigint"})
        assert narrow.errors[0].code is Code.SCHEMA_CHANGED
        assert harness.stored() == [*FIRST, ("c", "x", 3)]

    def test_skip_if_exists_writes_once(self, harness: Harness) -> None:
        _needs(WriteMode.SKIP_IF_EXISTS in harness.target.write_modes, "skip_if_exists")
        assert harness.write(FIRST, WriteIntent.skip_if_exists()) == 2
        assert harness.write([("c", "x", 3)], WriteIntent.skip_if_exists()) == 0
        assert harness.stored() == FIRST

    def test_a_merge_updates_inserts_and_deletes(self, harness: Harness) -> None:
        _needs(WriteMode.MERGE in harness.target.write_modes, "merge")
        harness.write([(shop, None, 5) for shop in "abcde"])
        batch = [
            ("a", None, 6, False),
            ("b", None, 4, None),
            ("c", None, 5, True),
            ("d", None, 4, True),
            ("f", None, 1, None),
            ("g", None, 1, True),
        ]
        intent = WriteIntent.merge(KEY, order_by="qty", delete_when="gone")
        assert harness.write(batch, intent, schema={**STOCK, "gone": "boolean"}) == 3
        assert [(shop, qty) for shop, _, qty in harness.stored()] == [
            ("a", 6),
            ("b", 5),
            ("d", 5),
            ("e", 5),
            ("f", 1),
        ]

    def test_a_merge_may_bring_a_column(self, harness: Harness) -> None:
        _needs(WriteMode.MERGE in harness.target.write_modes, "merge")
        harness.write(FIRST)
        other = {"shop": "string", "qty": "bigint", "note": "string"}
        harness.write([("a", 9, "new")], WriteIntent.merge(["shop"], evolve=True), schema=other)
        assert harness.stored({**STOCK, **other}) == [("a", "007", 9, "new"), ("b", None, 2, None)]

    def test_state_lands_with_a_merge_that_changes_nothing(self, harness: Harness) -> None:
        store = harness.target
        _needs(store.keeps_state and WriteMode.MERGE in store.write_modes, "state with merges")
        harness.incremental = IncrementalStrategy.watermark("qty")
        schema, intent = {**STOCK, "gone": "boolean"}, WriteIntent.merge(KEY, delete_when="gone")
        rows = [("a", "x", 1, False), ("b", "x", 2, True)]
        results = [harness.run(rows[:n], intent, RunIntent.INCREMENTAL, schema) for n in (1, 2)]
        results.append(
            harness.run([*rows, ("a", "x", 3, None)], intent, RunIntent.INCREMENTAL, schema)
        )
        states = [result.raise_for_errors()["sink"].state for result in results]
        assert [state and state.before for state in states] == [None, "1", "2"]
        assert harness.stored() == [("a", "x", 3)]

    def test_of_two_rivals_one_lands(self, harness: Harness, engine: Engine) -> None:
        _needs(harness.target.keeps_state, "state")
        harness.write(FIRST)
        winner, loser = harness.target.open(engine), harness.target.open(engine)
        frame = frame_of(engine, STOCK, [("c", "x", 3)])
        won = Record(attempt="won", run_id="1", run_started_at=datetime.now(UTC), sink="sink")
        lost = replace(won, attempt="lost")
        winner.write(frame, WriteIntent.append(), won)
        try:
            loser.write(frame, WriteIntent.append(), lost)
        except DiagnosticError as error:
            assert error.diagnostics[0].code is Code.CONCURRENT_RUN
        assert winner.confirm(won) and loser.confirm(lost) is None
        assert len(harness.stored()) == 3

    def test_versions_and_changes_say_what_happened(self, harness: Harness, engine: Engine) -> None:
        store = harness.target
        _needs(store.keeps_versions, "versions")
        harness.write(FIRST)
        before = store.version(engine)
        harness.write([("b", None, 7)], WriteIntent.merge(KEY))
        assert [row["qty"] for row in rows_of(engine, store.read(engine, before))] == [1, 2]
        if store.has_change_feed:
            after = store.version(engine)
            assert isinstance(before, int) and isinstance(after, int)
            feed = rows_of(engine, store.changes(engine, before, after))
            changed = [(row["qty"], row[CHANGE_TYPE]) for row in feed]
            assert changed == [(2, "update_preimage"), (7, "update_postimage")]
            assert rows_of(engine, store.changes(engine, after, after)) == []
