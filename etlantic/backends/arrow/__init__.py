"""What eager engines share: they do the runtime's own work on Arrow tables."""

from etlantic.sdk import needs_extra

with needs_extra("arrow"):
    from etlantic.backends.arrow.engine import EagerEngine

__all__ = ["EagerEngine"]
