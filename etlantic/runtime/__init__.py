"""Carry out a plan."""

from etlantic.runtime.artifacts import ArtifactStore
from etlantic.runtime.provenance import cache_key
from etlantic.runtime.run import Run
from etlantic.runtime.workspace import Once, Workspace

__all__ = ["ArtifactStore", "Once", "Run", "Workspace", "cache_key"]
