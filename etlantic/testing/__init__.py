"""The conformance suite for plugins, as pytest classes to inherit from."""

from etlantic.sdk import needs_extra

with needs_extra("testing"):
    import pytest

    pytest.register_assert_rewrite(__name__)

    from etlantic.testing.engines import EngineConformance
    from etlantic.testing.frames import frame_of, rows_of
    from etlantic.testing.stores import StorageConformance

__all__ = ["EngineConformance", "StorageConformance", "frame_of", "rows_of"]
