"""Carry out a plan."""

from etlantic.runtime.artifacts import ArtifactStore
from etlantic.runtime.completion import seal_batches
from etlantic.runtime.provenance import cache_key
from etlantic.runtime.run import Run
from etlantic.runtime.share import Share
from etlantic.runtime.workspace import Once, Workspace

__all__ = ["ArtifactStore", "Once", "Run", "Share", "Workspace", "cache_key", "seal_batches"]
