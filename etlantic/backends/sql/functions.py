"""The part of the SQL table of operations that lowered portable plans use.

In a template, a number stands for an argument, `{type}` for the result's type, `{value}` for the
operation's own value, bound, and `{number}` for that value when it is a checked integer.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from string import Formatter
from typing import Any

import sqlalchemy as sa

from etlantic.backends.sql import types
from etlantic.backends.sql.composed import Composed
from etlantic.backends.sql.database import DUCKDB, POSTGRESQL
from etlantic.backends.sql.frames import Column
from etlantic.sdk import Expr

_Template = str | Callable[[Expr], str]


def _listed(node: Expr, separator: str) -> str:
    return separator.join(f"{{{index}}}" for index in range(len(node.args)))


def _when(node: Expr) -> str:
    cases = (f"WHEN {{{index}}} THEN {{{index + 1}}}" for index in range(0, len(node.args) - 1, 2))
    return f"CASE {' '.join(cases)} ELSE {{{len(node.args) - 1}}} END"


def _convert(node: Expr) -> str:
    zoned = {node.args[0].type, node.type} == {"timestamp", "timestamp_ntz"}
    return "timezone('UTC', {0})" if zoned else "CAST({0} AS {type})"


def _postgres_convert(node: Expr) -> str:
    follows_a_setting = (node.args[0].type, node.type) == ("date", "string")
    return "to_char(CAST({0} AS TIMESTAMP), 'YYYY-MM-DD')" if follows_a_setting else _convert(node)


def _arithmetic(node: Expr) -> str:
    sign = {"add": "+", "sub": "-", "mul": "*"}[node.op]
    if not node.type.startswith("decimal"):
        return f"{{0}} {sign} {{1}}"
    # Of two narrow decimals, DuckDB makes one of 18 digits at most.
    narrow = int(node.type[len("decimal(") :].partition(",")[0]) <= 18
    left = "{0}" if narrow else f"CAST({{0}} AS DECIMAL(38,{node.args[0].type.partition(',')[2]})"
    return f"CAST({left} {sign} {{1}} AS {{type}})"


def _by_type(date: str, timestamp: str, of_result: bool = False) -> _Template:
    def template(node: Expr) -> str:
        type_ = node.type if of_result else node.args[0].type
        zoned = of_result and type_ == "timestamp"
        return date if type_ == "date" else f"timezone('UTC', {timestamp})" if zoned else timestamp

    return template


def _shifted(node: Expr) -> str:
    return f"{node.op}({{0}}, {{number}}{', {1}' if node.args[1:] else ''})"


_DAYS = "CAST({0} - DATE '1970-01-01' AS BIGINT)"
_FROM_DAYS = "DATE '1970-01-01' + CAST({0} AS INTEGER)"
_SHARED: dict[str, _Template] = {
    "when": _when,
    "coalesce": lambda node: f"coalesce({_listed(node, ', ')})",
    "concat": lambda node: _listed(node, " || "),
    **dict.fromkeys(("add", "sub", "mul"), _arithmetic),
    "div": "{0} / {1}",
    "mod": "CAST(mod({0}, {1}) AS {type})",
    **{
        name: f"{name}({{0}})"
        for name in ("abs", "sqrt", "sum", "avg", "first_value", "last_value")
    },
    **{name: f"CAST({name}({{0}}) AS BIGINT)" for name in ("floor", "ceil")},
    **{name: f"{name}({{0}}, {{value}})" for name in ("ltrim", "rtrim", "replace")},
    **{name: f"{name}()" for name in ("row_number", "rank", "dense_rank")},
    **dict.fromkeys(("lag", "lead"), _shifted),
    "power": "power({0}, {1})",
    "substr": "substr({0}, CAST({1} + 1 AS INTEGER), CAST({2} AS INTEGER))",
    "contains": "strpos({0}, {1}) > 0",
    "starts_with": "starts_with({0}, {1})",
    "date_part": lambda node: f"CAST(EXTRACT({node.value.upper()} FROM {{0}}) AS BIGINT)",
    "add_months": "CAST({0} + CAST({1} AS INTEGER) * INTERVAL '1 month' AS DATE)",
    "list_get": "{0}[CAST({1} + 1 AS INTEGER)]",
    "count_values": "count({0})",
    "count_distinct": "count(DISTINCT {0})",
}

# DuckDB maps one character to one. The few that become several go through a table.
_RECASED = (
    "CASE WHEN strlen({0}) = length({0}) THEN NAME({0}) ELSE array_to_string(list_transform("
    "string_split(TEXT, ''), lambda _etl: coalesce({to}[list_position({from}, _etl)], NAME(_etl))"
    "), '') END"
)
_CASED = r"\p{{Lu}}\p{{Ll}}\p{{Lt}}"
_SKIPPED = r"\p{{Mn}}\p{{Me}}\p{{Cf}}\p{{Lm}}\p{{Sk}}''.:\x{{2019}}\x{{b7}}"
_LAST_SIGMA = f"([{_CASED}][{_SKIPPED}]*)Σ([{_SKIPPED}]*(?:$|[^{_CASED}{_SKIPPED}]))"
_FINAL_SIGMA = rf"regexp_replace({{0}}, '{_LAST_SIGMA}', '\1ς\2', 'g')"

TEMPLATES: dict[str, dict[str, _Template]] = {
    DUCKDB: {
        **_SHARED,
        "convert": _convert,
        "fail_if": "CASE WHEN {1} THEN error({value}) ELSE {0} END",
        "quotient": "{0} // {1}",
        "float_mod": "mod({0}, {1})",
        "round": "CAST(round({0}, {number}) AS {type})",
        "lower": _RECASED.replace("NAME", "lower").replace("TEXT", _FINAL_SIGMA),
        "upper": _RECASED.replace("NAME", "upper").replace("TEXT", "{0}"),
        "ends_with": "ends_with({0}, {1})",
        "epoch": _by_type(_DAYS, "epoch_us({0})"),
        "from_epoch": _by_type(_FROM_DAYS, "make_timestamp({0})", of_result=True),
        "field": "struct_extract({0}, {value})",
        "list_size": "len({0})",
        "map_get": "map_extract_value({0}, {1})",
        "map_has": "map_contains({0}, {1})",
    },
    POSTGRESQL: {
        **_SHARED,
        "convert": _postgres_convert,
        # PostgreSQL cannot raise from a query, but a cast that fails does, and shows the text.
        "fail_if": "CASE WHEN CAST(CASE WHEN {1} THEN {value} END AS INTEGER) IS NULL THEN {0} END",
        "quotient": "{0} / {1}",
        "round": "CAST(round(CAST(CAST({0} AS TEXT) AS NUMERIC), {number}) AS {type})",
        **{n: f'{n}({{0}} COLLATE "und-x-icu") COLLATE "C"' for n in ("lower", "upper")},
        "ends_with": "right({0}, length({1})) = {1}",
        "epoch": _by_type(_DAYS, "CAST(EXTRACT(EPOCH FROM {0}) * 1000000 AS BIGINT)"),
        "from_epoch": _by_type(
            _FROM_DAYS,
            "TIMESTAMP 'epoch' + CAST(CAST({0} AS TEXT) || ' microseconds' AS INTERVAL)",
            of_result=True,
        ),
        "list_size": "CAST(cardinality({0}) AS BIGINT)",
    },
}


@cache
def _expanding(method: str) -> dict[str, str]:
    changed = ((chr(code), getattr(chr(code), method)()) for code in range(0xFFFF))
    return {character: result for character, result in changed if len(result) > 1}


def render(node: Expr, arguments: Sequence[Column], dialect: str) -> Column:
    template = TEMPLATES[dialect][node.op]
    parts: list[Any] = []
    for text, name, _, _ in Formatter().parse(
        template if isinstance(template, str) else template(node)
    ):
        parts += [text, *(_filling(name, node, arguments, dialect) if name else ())]
    composed = Composed(*parts)
    return (
        sa.Grouping(composed)
        if node.op not in _BARE
        else sa.type_coerce(composed, sa.types.NULLTYPE)
    )


_BARE = (
    "sum",
    "avg",
    "first_value",
    "last_value",
    "row_number",
    "rank",
    "dense_rank",
    "lag",
    "lead",
    "count_values",
)
"""OVER may follow these, so they take no parentheses."""


def _filling(name: str, node: Expr, arguments: Sequence[Column], dialect: str) -> list[Any]:
    match name:
        case "type":
            return [types.declare(node.type, dialect).text]
        case "number":
            return [str(int(node.value))]
        case "value":
            values = node.value if isinstance(node.value, tuple) else (node.value,)
            return [part for value in values for part in (", ", sa.literal(value))][1:]
        case "from" | "to":
            table = _expanding(node.op)
            return [
                "string_split(",
                sa.literal(" ".join(table if name == "from" else table.values())),
                ", ' ')",
            ]
    return ["(", arguments[int(name)], ")"]
