"""The shape of a rule's SQL, found without parsing it.

The embedded session's parser ends the process on a very deep expression, and takes time exponential
in the brackets that are left open.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

_TOKEN = re.compile(
    r"""
    (?: \br'[^']*+'? | \br"[^"]*+"? | `[^`]*+`? | --[^\n]*+ | /\*.*?(?:\*/|\Z)
      | '(?:[^'\\]+|\\.)*'? | "(?:[^"\\]+|\\.)*"? | \d[\w.]*+ )
    | (?P<opening> [(\[] | case\b | (?:array|map|struct)\s*+< )
    | [)\]]
    | (?P<between> , | (?:when|then|else)\b )
    | (?P<joining> (?:and|or|union|except|intersect|minus|join)\b )
    | (?P<operator> <=> | [<>!=]= | <> | :: | \|\| | [-+*/%&|^~!<>=.:]
      | (?:not|is|in|r?like|ilike|regexp|between|div|collate)\b )
    | \w++
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


@dataclass(frozen=True, slots=True)
class Shape:
    depth: int
    """No less than that of the parsed expression. `a OR b OR c` nests, as brackets do."""
    left_open: int


@dataclass(slots=True)
class _Group:
    opening: str
    joins: int = 0
    operators: int = 0
    """Since the last AND or OR."""
    most_operators: int = 0
    inner: int = 0

    @property
    def depth(self) -> int:
        return self.joins + self.most_operators + self.inner


def shape_of(text: str) -> Shape:
    groups = [_Group("")]

    def close() -> None:
        depth = groups.pop().depth + 1
        groups[-1].inner = max(groups[-1].inner, depth)

    for token in _TOKEN.finditer(text):
        group, word = groups[-1], token[0].lower()
        if token["opening"]:
            groups.append(_Group(word[-1] if word != "case" else word))
        elif (group.opening, word) in (("(", ")"), ("[", "]"), ("<", ">"), ("case", "end")):
            close()
        elif token["operator"]:
            group.operators += 1
            group.most_operators = max(group.most_operators, group.operators)
        elif token["joining"] or token["between"]:
            group.joins, group.operators = group.joins + bool(token["joining"]), 0
    left_open = sum(group.opening in ("(", "[") for group in groups)
    while len(groups) > 1:
        close()
    return Shape(groups[0].depth, left_open)
