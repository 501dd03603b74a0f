"""Turn a `%sql` cell and the widgets' values into statements for `spark.sql`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from etlantic.sdk import Code, fault
from migration.dbutils import Widgets

_TOKEN = re.compile(
    r"""(?sx)
      (?P<comment> --[^\n]* | /\*(?!\+).*?\*/ )
    | (?P<quoted> '(?:\\.|[^'\\])*' | "(?:\\.|[^"\\])*" | `[^`]*` )
    | (?<![\w:`\])]) :(?P<marker> [A-Za-z_]\w* )
    | (?P<other> \$\{[\w.]+\} | \$?\w+ | . )"""
)
_REFERENCE = re.compile(r"\$\{([\w.]+)\}|\$(\w+)")
_NAME_OR_NUMBER = re.compile(r"-?[\w.]+")


@dataclass(frozen=True, slots=True)
class Statement:
    text: str
    args: dict[str, str]
    """The values of its `:name` markers."""


def statements(source: str, widgets: Widgets) -> Iterator[Statement]:
    text, args = "", dict[str, str]()
    for token in _TOKEN.finditer(f"{source}\n;"):
        if token[0] == ";":
            if text.strip():
                yield Statement(text.strip(), args)
            text, args = "", {}
        elif token["comment"]:
            text += " "
        else:
            if token["marker"] in widgets.values:
                args[token["marker"]] = widgets.get(token["marker"])
            text += _filled(token[0], token[0][0] if token["quoted"] else None, widgets)


def _filled(text: str, quote: str | None, widgets: Widgets) -> str:
    """Replace `${name}` and `$name`, such that a value can never become SQL of its own."""

    def value_of(reference: re.Match[str]) -> str:
        name = reference[1] or reference[2]
        if reference[2] and name not in widgets.values:
            return reference[0]
        value = widgets.get(name)
        if quote == "`":
            return value.replace("`", "``")
        if quote:
            # Spark would expand a `${...}` of the value's own.
            return re.sub(r"""[\\'"{]""", r"\\\g<0>", value)
        if not _NAME_OR_NUMBER.fullmatch(value):
            message = f"The widget '{name}' stands unquoted in SQL, and is no name or number."
            raise fault(Code.INVALID_ARGUMENT, message, f"Write :{name} or '${{{name}}}'.")
        return f" {value}" if value.startswith("-") else value

    return _REFERENCE.sub(value_of, text)
