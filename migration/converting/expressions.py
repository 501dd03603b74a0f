"""Write a PySpark Column, or a Spark type, as Python source."""

from __future__ import annotations

import datetime
import json
import math
from decimal import Decimal
from importlib.metadata import version
from typing import Any

_OPERATORS = {"and": "&", "or": "|", "=": "=="} | {
    sign: sign for sign in ("==", "!=", "<", "<=", ">", ">=", "+", "-", "*", "/", "%")
}
_METHODS = {"in": "isin", "<=>": "eqNullSafe"} | {
    name.lower(): name for name in ("isNull", "isNotNull", "like", "rlike", "ilike", "contains")
}
_METHODS |= {"startswith": "startswith", "endswith": "endswith"}
_HINTS = {
    "boolean": "bool",
    "byte": "int",
    "short": "int",
    "integer": "int",
    "long": "int",
    "float": "float",
    "double": "float",
    "string": "str",
    "binary": "bytes",
    "date": "datetime.date",
    "timestamp": "datetime.datetime",
    "timestamp_ntz": "datetime.datetime",
}


class Unwritable(Exception):
    """The expression has a part, such as a UDF, that source cannot name."""


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else repr(text)


def hint_for(kind: Any) -> str:
    """`Any` for nested and decimal types, which are then left as they come."""
    return f"{_HINTS[kind.typeName()]} | None" if kind.typeName() in _HINTS else "Any"


def column_source(column: Any) -> str:
    state = vars(column)
    if "_jc" not in state:
        return _source(state["_expr"], bare=True)
    if not version("pyspark").startswith("3."):
        raise Unwritable  # From Spark 4, a classic Column holds no Catalyst expression.
    tree = column._jc.expr()
    if "PythonUDF" in tree.toString() or "#" in str(column):
        raise Unwritable
    return f"F.expr({quoted(tree.sql())})"


def _source(node: Any, bare: bool = False) -> str:
    match type(node).__name__:
        case "ColumnReference":
            return f"F.col({quoted(node._unparsed_identifier)})"
        case "SQLExpression":
            return f"F.expr({quoted(node._expr)})"
        case "LiteralExpression":
            return f"F.lit({_literal(node)})"
        case "CastExpression":
            kind = node._data_type
            method = "try_cast" if getattr(node, "_eval_mode", None) == "try" else "cast"
            name = kind if isinstance(kind, str) else kind.simpleString()
            return f"{_source(node._expr)}.{method}({quoted(name)})"
        case "CaseWhen":
            whens = "".join(f".when({_source(a, True)}, {_operand(b)})" for a, b in node._branches)
            rest = node._else_value
            return f"F{whens}" + (f".otherwise({_operand(rest)})" if rest is not None else "")
        case "UnresolvedExtractValue":
            return f"{_source(node._child)}[{_operand(node._extraction)}]"
        case "UnresolvedFunction":
            return _call(node._name, node._args, bare)
    raise Unwritable


def _call(name: str, arguments: list[Any], bare: bool) -> str:
    if name in _OPERATORS and len(arguments) == 2:
        text = f"{_source(arguments[0])} {_OPERATORS[name]} {_operand(arguments[1])}"
    elif name in ("not", "!"):
        text = f"~{_source(arguments[0])}"
    elif method := _METHODS.get(name.lower()):
        return f"{_source(arguments[0])}.{method}({', '.join(map(_operand, arguments[1:]))})"
    else:
        given = [quoted(name), *(_source(argument, True) for argument in arguments)]
        return f"F.call_function({', '.join(given)})"
    return text if bare else f"({text})"


def _operand(node: Any) -> str:
    return _literal(node) if type(node).__name__ == "LiteralExpression" else _source(node)


def _literal(node: Any) -> str:
    value = node._value
    if node._dataType.typeName() in ("date", "timestamp", "timestamp_ntz"):
        value = node._dataType.fromInternal(value)
        if node._dataType.typeName() == "timestamp":
            value = value.astimezone(datetime.UTC)
        return repr(value)
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, Decimal):
        return f'Decimal("{value}")'
    if node._dataType.typeName() not in (*_HINTS, "void"):
        raise Unwritable
    return quoted(value) if isinstance(value, str) else repr(value)
