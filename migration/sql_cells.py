"""Turn a `%sql` cell and the widgets' values into statements for `spark.sql`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from etlantic.sdk import Code, fault
from migration.dbutils import Widgets

_STRING = r"""(?: '(?:\\.|[^'\\])*' | "(?:\\.|[^"\\])*" )"""
_TOKEN = re.compile(
    rf"""(?isx)
      (?P<comment> --[^\n]* | /\*(?!\+).*?\*/ )
    | (?P<quoted> {_STRING} | `[^`]*` )
    | (?<![\w:`\])]) :(?P<marker> [A-Za-z_]\w* )
    | (?<!\.) getArgument \s* \( \s* (?P<argument> {_STRING} ) \s* \)
    | (?P<other> \$\{{[\w.]+\}} | \$?\w+ | . )"""
)
_CREATE_WIDGET = re.compile(
    rf"""(?isx) CREATE \s+ WIDGET \s+ (?: TEXT | DROPDOWN | COMBOBOX | MULTISELECT )
    \s+ `?(?P<name> \w+ )`? \s+ DEFAULT \s* (?P<default> {_STRING} ) (?: \s* CHOICES \s .* )?"""
)
_REMOVE_WIDGET = re.compile(r"(?i)REMOVE\s+WIDGET\s+`?(?P<name>\w+)`?")
_REFERENCE = re.compile(r"\$\{([\w.]+)\}|\$(\w+)")
_NAME_OR_NUMBER = re.compile(r"-?[\w.]+")


def statements(source: str, widgets: Widgets) -> Iterator[str]:
    """Those that make or remove a widget are Databricks' own, so they are applied here."""
    for text in _split(source, widgets):
        if made := _CREATE_WIDGET.fullmatch(text):
            widgets.text(made["name"], re.sub(r"""\\([\\'"{])""", r"\1", made["default"][1:-1]))
        elif removed := _REMOVE_WIDGET.fullmatch(text):
            widgets.remove(removed["name"])
        else:
            yield text


def _split(source: str, widgets: Widgets) -> Iterator[str]:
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
        elif token["argument"]:
            text += f"'{_escaped(widgets.get(token['argument'][1:-1]))}'"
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
