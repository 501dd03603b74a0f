"""Reading the two ends of a copy, by other means than the recipes."""

import pyarrow as pa
import pytest
from deltalake import DeltaTable

from etlantic import DiagnosticError


def lake_rows(location, **options):
    rows = pa.table(DeltaTable(location, **options).scan()).to_pylist()
    return sorted(rows, key=lambda row: row["id"])


def lake_ids(location, **options):
    return [row["id"] for row in lake_rows(location, **options)]


def refusal(action):
    with pytest.raises(DiagnosticError) as raised:
        action()
    return str(raised.value)
