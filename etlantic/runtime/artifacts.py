"""Outputs kept between runs, as Parquet files named by their cache keys."""

from __future__ import annotations

import json
from pathlib import Path

from etlantic.diagnostics import Code, warning
from etlantic.graph import OutputRef, Persistence, WriteIntent
from etlantic.results import ArtifactResult
from etlantic.runtime.commit import Commit
from etlantic.runtime.context import RunContext
from etlantic.runtime.provenance import cache_key
from etlantic.sdk import Engine, Frame, Profile, Storage, resolve_asset

FORMAT = "etlantic.artifact/1"


class ArtifactStore:
    """The manifest is written last, and names the very file that it vouches for."""

    def __init__(self, profile: Profile) -> None:
        self._folder = Path(profile.artifacts or "")

    def find(self, key: str, engine: Engine) -> Storage | None:
        storage, manifest = self._storage(key), self._folder / f"{key}.json"
        intact = manifest.is_file() and manifest.read_bytes() == self._manifest(key, engine)
        return storage if intact else None

    def keep(self, run: RunContext, node: str, key: str, frame: Frame) -> Frame:
        storage = self._storage(key)
        self._folder.mkdir(parents=True, exist_ok=True)
        commit = Commit(run, node, storage, storage.open(run.engine), WriteIntent.replace())
        commit.send(frame, run.new_record(node))
        commit.confirm()
        (self._folder / f"{key}.json").write_bytes(self._manifest(key, run.engine))
        return storage.read(run.engine)

    def _storage(self, key: str) -> Storage:
        return resolve_asset(self._folder / f"{key}.parquet")

    def _manifest(self, key: str, engine: Engine) -> bytes:
        facts = {"format": FORMAT, "key": key, "file": self._storage(key).version(engine)}
        return json.dumps(facts).encode()


def persist(run: RunContext, ref: OutputRef, mode: Persistence) -> None:
    """Put a kept copy in the place of an output."""
    frame, key = run.output(ref), None
    if mode is Persistence.DURABLE:
        key = cache_key(ref, run.graph, run.plan, lambda source: run.versions.get(source.name))
        if key is None:
            message = (
                f"'{ref}' is kept for this run only: it rests on an increment, a sink, a resource "
                "or a source without versions, so a later run could not tell that it still holds."
            )
            run.journal.note(ref.node, warning(Code.NOT_REUSABLE, message))
    kept = ArtifactStore(run.profile).keep(run, ref.node, key, frame) if key else run.hold(frame)
    form = Persistence.DURABLE if key else Persistence.CACHE
    run.journal.artifact(ArtifactResult(run.provide(ref, lambda: kept), form, key))
