"""Print the support matrix, from the compilers' own tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from etlantic.sdk import load_plugin
from etlantic.testing.portable.cases import FUNCTIONS
from etlantic.transform import ColumnExpr, FrameExpr
from etlantic.transform.compiler import Capabilities
from etlantic.transform.definition import Portable, Shape
from etlantic.transform.lowering import requirements, unsupported

_ENGINES: Sequence[tuple[str, dict[str, str]]] = (
    ("polars", {}),
    ("pandas", {}),
    ("sql", {}),
    ("sql", {"connection": "postgresql://"}),
    ("pyspark", {}),
)


def support_matrix() -> str:
    """A Markdown table. It starts no engine and connects to nothing."""
    compilers = [load_plugin("engines", name).capabilities(options) for name, options in _ENGINES]
    head = [["Functions", *(each.name for each in compilers)], ["---"] * (len(compilers) + 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (*head, *_rows(compilers)))


def _rows(compilers: Sequence[Capabilities]) -> Iterator[list[str]]:
    for family, (table, columns) in FUNCTIONS.items():
        named = [column.alias(name) for name, column in columns.items()]
        definition = Portable(partial(_select, named), family, {"t": Shape(table.schema)})
        program = definition.program()
        refusals = (unsupported(requirements(program, each, {}), each) for each in compilers)
        yield [family, *("no" if refusal else "yes" for refusal in refusals)]


def _select(columns: Sequence[ColumnExpr], t: FrameExpr) -> FrameExpr:
    return t.select(columns)


if __name__ == "__main__":
    print(support_matrix())
