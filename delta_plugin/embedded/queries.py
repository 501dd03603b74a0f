"""Find the qualified table names in SQL text."""

from __future__ import annotations

import re
from collections.abc import Callable

NAME_PART = r"(?:`(?:[^`]|``)+`|\w+)"
_TOKEN = re.compile(
    rf"""(?sx) --[^\n]* | /\*.*?\*/ | '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*"
    | (?P<word> {NAME_PART} (?:\.{NAME_PART})* | [(),] )"""
)
_TIME_TRAVEL = re.compile(r"(?i)\s+(?:FOR\s+)?(?:SYSTEM_)?(?:VERSION|TIME|TIMESTAMP)\s+AS\s+OF\b")
_BEFORE_A_TARGET = {"INTO", "OVERWRITE", "TABLE", "UPDATE", "USING"}
_CLAUSES = {"FROM", "SELECT", "WHERE", "BY", "HAVING", "LATERAL", "SET", "VALUES", "WINDOW"}


def respell_tables(text: str, respell: Callable[[str, bool], str]) -> str:
    """`respell` gets each name, and whether it is a plain read of the table's newest version."""
    clauses, recent = [""], ["", ""]

    def replace(token: re.Match[str]) -> str:
        if (word := token["word"]) is None:
            return token[0]
        earlier, previous = recent
        recent[:] = previous, word.upper()
        if word == "(":
            clauses.append("")
        elif word == ")" and len(clauses) > 1:
            clauses.pop()
        elif word.upper() in _CLAUSES:
            # Without a SELECT before it, as in extract(hour FROM t.ts), FROM names no table.
            names_tables = word.upper() != "FROM" or clauses[-1] or previous == "DELETE"
            clauses[-1] = word.upper() if names_tables else ""
        elif "." in word:
            if clauses[-1] == "FROM" and previous in ("FROM", "JOIN", ","):
                plain = earlier != "DELETE" and not _TIME_TRAVEL.match(text, token.end())
                return respell(word, plain)
            if previous in _BEFORE_A_TARGET:
                return respell(word, False)
        return word

    return _TOKEN.sub(replace, text)
