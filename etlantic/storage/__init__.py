"""The built-in stores. Every engine reads and writes them through Arrow."""

from etlantic.sdk import needs_extra
from etlantic.sdk.arrow import require_current

with needs_extra("arrow"):
    require_current()
    from etlantic.storage.callbacks import Callback, NoWrite
    from etlantic.storage.csv import Csv
    from etlantic.storage.json import Json, JsonLines
    from etlantic.storage.memory import Memory
    from etlantic.storage.parquet import Parquet

__all__ = ["Callback", "Csv", "Json", "JsonLines", "Memory", "NoWrite", "Parquet"]
