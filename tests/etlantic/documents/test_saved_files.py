"""Contracts as editors and other programs save them."""

import json
from pathlib import Path

import pytest

from etlantic import DiagnosticError, load_contract

HEAD = {"apiVersion": "v3.1.0", "kind": "DataContract", "id": "a", "version": "1.0.0"}
YAML = """\
apiVersion: v3.1.0
kind: DataContract
id: a
version: 1.0.0
status: active
schema:
  - name: Shop
    properties:
      - name: code
        logicalType: string
        quality:
          - {metric: invalidValues, mustBe: 0, arguments: {validValues: [007, NO, 1.10, 12:30]}}
      - name: units
        logicalType: integer
        logicalTypeOptions: {minimum: 010, maximum: 089}
      - name: amount
        logicalType: number
        logicalTypeOptions: {maximum: 1e6}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_retypes_no_value(encoding):
    Path("shop.yaml").write_text(YAML, encoding, newline="\r\n")
    assert [dict(column.constraints) for column in load_contract("shop.yaml").columns] == [
        {"one_of": ("007", "NO", "1.10", "12:30")},
        {"ge": 10, "le": 89},
        {"le": 1e6},
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (YAML.replace("name: code", "name: no"), "Put it in quotes: 'no'"),
        (YAML.replace("1.0.0", "1.10"), "Put it in quotes: '1.10'"),
        (f"{YAML}---\n{YAML}", "expected a single document"),
        (YAML.replace("validValues: [007, NO, 1.10, 12:30]", "pattern: '(a'"), "not a regular"),
    ],
    ids=["name", "version", "two documents", "pattern"],
)
def test_a_slip_in_yaml_is_explained(text, said):
    Path("shop.yaml").write_text(text)
    with pytest.raises(DiagnosticError, match=said):
        load_contract("shop.yaml")


def test_text_that_looks_like_a_number_is_written_as_text():
    from etlantic.documents import text

    values = {"a": ["089", "1e3", "007", "NO", "12:30", 1e30, 89]}
    Path("a.yaml").write_text(text.dump(values))
    assert text.read("a.yaml").value == values


def test_json_may_have_tabs_and_escapes_and_still_gives_lines():
    table = {"name": "Shop 🛒", "properties": [{"name": "a", "logicalType": "string"}]}
    text = json.dumps({**HEAD, "status": "active", "schema": [table]}, indent="\t")
    Path("shop.json").write_text(text, "utf-8-sig")
    assert load_contract("shop.json").name == "Shop 🛒"
    Path("shop.json").write_text(text.replace("logicalType", "logicalTipe"))
    with pytest.raises(DiagnosticError, match=r"not a known key.*shop.json:13"):
        load_contract("shop.json")
