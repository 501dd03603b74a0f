import pytest

from etlantic import DiagnosticError
from migration.sessions import jvm_session


def test_the_jvm_engine_names_a_pyspark_that_the_client_has_overwritten(tmp_path, monkeypatch):
    for name, version in {"pyspark": "3.5.0", "pyspark_client": "4.2.0"}.items():
        (info := tmp_path / f"{name}-{version}.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(DiagnosticError, match=r"overwritten pyspark 3\.5\.0.*pyspark==3\.5\.0"):
        jvm_session(tmp_path / "warehouse")
