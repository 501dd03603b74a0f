"""DataFrames to and from Arrow. An Arrow-backed column crosses without a copy."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

import pandas as pd
import pyarrow as pa

from etlantic.backends.arrow import EagerEngine
from etlantic.sdk import Code, fault, quoted


class PandasEngine(EagerEngine):
    name = "pandas"

    def is_frame(self, value: object) -> bool:
        return isinstance(value, pd.DataFrame)

    def lend(self, frame: pd.DataFrame) -> pd.DataFrame:
        return self._frame(self._standard(frame))

    def _table(self, frame: pd.DataFrame) -> pa.Table:
        # A named index holds data, such as the keys of a groupby. Any other only numbers rows.
        levels = [name for name in frame.index.names if name is not None and name not in frame]
        frame = frame.reset_index(levels) if levels else frame
        names = Counter(map(str, frame.columns))
        if repeated := sorted(name for name, times in names.items() if times > 1):
            raise fault(Code.NOT_A_FRAME, f"More than one column is named {quoted(repeated)}.")
        return pa.table({str(name): _array(str(name), values) for name, values in frame.items()})

    def _frame(self, table: pa.Table) -> pd.DataFrame:
        arrays = map(pd.arrays.ArrowExtensionArray, table.columns)
        return pd.DataFrame(dict(zip(table.column_names, arrays, strict=True)), copy=False)

    def _native(self, frame: pd.DataFrame, expression: Callable[..., pd.Series]) -> pa.Array:
        return pa.array(expression(frame), from_pandas=True)


def _array(name: str, values: pd.Series) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        message = f"The values of '{name}' have no one type: {error}."
        raise fault(Code.TYPE_NOT_HELD, message, "Convert them with astype().") from error
