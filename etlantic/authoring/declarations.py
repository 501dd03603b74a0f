"""What a pipeline's class body holds. Declaring does no work; it remembers the user's line."""

from __future__ import annotations

import copy
from collections.abc import Collection
from typing import Any, Generic, Self, TypeAlias, get_args

from etlantic.diagnostics import caller_location, expect
from etlantic.graph import (
    Contract,
    IncrementalStrategy,
    OutputRef,
    PersistencePolicy,
    QualityGate,
    RetryPolicy,
    Row,
    WriteIntent,
    contract_of,
)

Upstream: TypeAlias = "OutputRef | Extract | QualityGate"
"""An output, or a declaration that stands for its `result`."""


class Declaration:
    def __init__(
        self,
        tags: Collection[str] = (),
        engine: str | None = None,
        retry: RetryPolicy | None = None,
        timeout: float | None = None,
    ) -> None:
        expect("retry", retry, RetryPolicy, "RetryPolicy(attempts=3)")
        self.name = ""
        self.location = caller_location()
        self.tags = frozenset([tags] if isinstance(tags, str) else tags)
        self.engine = engine
        self.retry = retry
        self.timeout = timeout
        self.persisted: dict[str, PersistencePolicy] = {}

    def named(self, name: str) -> Self:
        named = copy.copy(self)
        named.name = name
        return named

    def contract_at(self, port: str) -> Contract | None:
        return None


class Boundary(Declaration, Generic[Row]):
    """Where data enters or leaves, under the name that a profile binds to storage."""

    asset: str
    quality: QualityGate | None
    annotated: Any = None
    """The contract named in the attribute's annotation."""

    @property
    def declared(self) -> Any:
        """The contract named as in `Extract[Customer](...)`, or else in the annotation."""
        (subscript,) = get_args(getattr(self, "__orig_class__", None)) or (None,)
        return subscript or self.annotated or (self.quality and self.quality.contract)

    @property
    def result(self) -> OutputRef[Row]:
        return OutputRef(self.name, "result", self)

    def contract_at(self, port: str) -> Contract | None:
        return contract_of(self.declared)


class Extract(Boundary[Row]):
    """Reads an asset and checks it against its contract, strictly unless `quality` says how."""

    def __init__(
        self,
        asset: str,
        *,
        incremental: IncrementalStrategy | None = None,
        quality: QualityGate | None = None,
        tags: Collection[str] = (),
        engine: str | None = None,
        retry: RetryPolicy | None = None,
        timeout: float | None = None,
    ) -> None:
        super().__init__(tags, engine, retry, timeout)
        expect("incremental", incremental, IncrementalStrategy, "IncrementalStrategy.cursor(key)")
        self.asset = asset
        self.incremental = incremental
        self.quality = quality


class Load(Boundary[Row]):
    """Publishes a result. Its own `result` is the whole asset as of that write."""

    def __init__(
        self,
        input: Upstream,
        asset: str,
        *,
        write: WriteIntent | None = None,
        quality: QualityGate | None = None,
        tags: Collection[str] = (),
        engine: str | None = None,
        retry: RetryPolicy | None = None,
        timeout: float | None = None,
    ) -> None:
        super().__init__(tags, engine, retry, timeout)
        expect("write", write, WriteIntent, "WriteIntent.append()")
        self.input = input
        self.asset = asset
        self.write = write
        self.quality = quality
