"""The conformance suite for plugins, as pytest classes to inherit from."""

from etlantic.sdk import needs_extra

_WITH_ASSERTS = ("engines", "expressions", "harness", "stores")

with needs_extra("testing"):
    import pytest

    pytest.register_assert_rewrite(*(f"{__name__}.{name}" for name in _WITH_ASSERTS))

    from etlantic.testing.engines import EngineConformance
    from etlantic.testing.frames import frame_of, rows_of
    from etlantic.testing.portable import PortableChecks
    from etlantic.testing.stores import StorageConformance

__all__ = ["EngineConformance", "PortableChecks", "StorageConformance", "frame_of", "rows_of"]
