"""What eager engines share: they do the runtime's own work on Arrow tables."""

from etlantic.sdk import needs_extra
from etlantic.sdk.arrow import require_current

with needs_extra("arrow"):
    require_current()
    from etlantic.backends.arrow.engine import EagerEngine

__all__ = ["EagerEngine"]
