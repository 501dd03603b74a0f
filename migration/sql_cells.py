"""Turn a `%sql` cell and the widgets' values into statements for `spark.sql`."""

from __future__ import annotations

import re
from collections.abc import Iterator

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


def statements(source: str, widgets: Widgets) -> Iterator[str]:
    text = ""
    for token in _TOKEN.finditer(f"{source}\n;"):
        if token[0] == ";":
            if text.strip():
                yield text.strip()
            text = ""
        elif token["comment"]:
            text += " "
        elif token["marker"] in widgets.values:
            # Spark 4.3 with Delta's parser leaves the markers of `spark.sql(args=)` unbound.
            text += f"'{_escaped(widgets.get(token['marker']))}'"
        else:
            text += _filled(token[0], token[0][0] if token["quoted"] else None, widgets)


def _escaped(value: str) -> str:
    """For a string literal. Braces too, or Spark would expand a `${...}` in the value."""
    return re.sub(r"""[\\'"{]""", r"\\\g<0>", value)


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
            return _escaped(value)
        if not _NAME_OR_NUMBER.fullmatch(value):
            message = f"The widget '{name}' stands unquoted in SQL, and is no name or number."
            raise fault(Code.INVALID_ARGUMENT, message, f"Write :{name} or '${{{name}}}'.")
        return f" {value}" if value.startswith("-") else value

    return _REFERENCE.sub(value_of, text)
