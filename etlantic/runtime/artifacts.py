"""Outputs kept between runs, as Parquet files named by their cache keys."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict
from pathlib import Path

from etlantic.diagnostics import Code, fault, warning
from etlantic.graph import OutputRef, Persistence, WriteIntent
from etlantic.results import ArtifactResult
from etlantic.runtime.commit import Commit
from etlantic.runtime.context import RunContext
from etlantic.runtime.provenance import cache_key
from etlantic.sdk import Engine, Frame, Profile, Storage

FORMAT = "etlantic.artifact/1"


class ArtifactStore:
    """The manifest is written last, and names the very file that it vouches for."""

    def __init__(self, profile: Profile, verified: bool = False) -> None:
        """With `verified`, a file is known by its content, as it must be on another machine."""
        self._verified = verified
        self._folder = Path(profile.artifacts or "").expanduser()
        self._policy = profile.io_policy
        self._scope = profile.scope

    def find(self, key: str, engine: Engine) -> Storage | None:
        """None if it is absent or damaged. One that belongs to another scope is an error."""
        storage, stored = self._storage(key), self._stored_manifest(key)
        if stored.get("scope", asdict(self._scope)) != asdict(self._scope):
            message = f"The artifact {key} in {self._folder} was not made for {self._scope}."
            raise fault(Code.SCOPE_MISMATCH, message, "Find out how it got there, and remove it.")
        return storage if stored and stored == self._manifest(key, engine) else None

    def keep(self, run: RunContext, node: str, key: str, frame: Frame) -> Frame:
        storage = self._storage(key)
        self._folder.mkdir(parents=True, exist_ok=True)
        commit = Commit(run, node, storage, storage.open(run.engine), WriteIntent.replace())
        commit.send(frame, run.new_record(node))
        commit.confirm()
        manifest = json.dumps(self._manifest(key, run.engine))
        self._policy.write_text(self._folder / f"{key}.json", manifest)
        return storage.read(run.engine)

    def _storage(self, key: str) -> Storage:
        from etlantic.storage import Parquet  # Needs pyarrow.

        return Parquet(self._data(key))

    def _data(self, key: str) -> Path:
        return self._policy.approve(self._folder / f"{key}.parquet")

    def _stored_manifest(self, key: str) -> dict[str, object]:
        path = self._folder / f"{key}.json"
        if not self._policy.approve(path).exists():
            return {}
        try:
            stored = json.loads(self._policy.read_bytes(path))
        except (ValueError, RecursionError):
            return {}
        return stored if isinstance(stored, dict) else {}

    def _manifest(self, key: str, engine: Engine) -> dict[str, object]:
        version = self._storage(key).version(engine)
        facts: dict[str, object] = {"format": FORMAT, "key": key, "scope": asdict(self._scope)}
        facts |= {} if self._verified else {"file": version}
        if version and (self._verified or self._policy.require_digests):
            with self._data(key).open("rb") as file:
                facts["sha256"] = hashlib.file_digest(file, "sha256").hexdigest()
        return facts


def persist(run: RunContext, ref: OutputRef, mode: Persistence) -> None:
    """Put a kept copy in the place of an output."""
    frame, key, share = run.output(ref), None, run.workspace.share
    if mode is Persistence.DURABLE and share:
        key = share.key(ref)
    elif mode is Persistence.DURABLE:
        key = cache_key(ref, run.graph, run.plan, lambda source: run.versions.get(source.name))
        if key is None:
            message = (
                f"'{ref}' is kept for this run only: it rests on an increment, a sink, a resource "
                "or a source without versions, so a later run could not tell that it still holds."
            )
            run.journal.note(ref.node, warning(Code.NOT_REUSABLE, message))
    store = ArtifactStore(run.profile, verified=share is not None)
    kept = store.keep(run, ref.node, key, frame) if key else run.hold(frame)
    form = Persistence.DURABLE if key else Persistence.CACHE
    run.journal.artifact(ArtifactResult(run.provide(ref, lambda: kept), form, key))
