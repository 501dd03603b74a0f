"""What a Spark SQL statement reads and writes. Whatever is not recognised counts as unsafe."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto

_PART = r"(?:`(?:[^`]|``)+`|(?:\w|\{[^{}\s]*\})+)"
_TOKEN = re.compile(
    rf"""(?sx) (?P<blank> \s+ | --[^\r\n]* | /\*.*?\*/ )
    | (?P<string> [rR]'[^']*' | [rR]"[^"]*" | '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" )
    | (?P<name> {_PART} (?:\s*\.\s*{_PART})* ) | ."""
)


class Effect(Enum):
    NONE = auto()
    """A query, or a change to the session alone."""
    WRITES_TABLE = auto()
    DROPS_TABLE = auto()
    CREATES_SCHEMA = auto()
    DROPS_SCHEMA = auto()
    USES_SCHEMA = auto()
    OTHER = auto()


_SCHEMA = "(SCHEMA|DATABASE|NAMESPACE)"
_FORMS = {
    Effect.CREATES_SCHEMA: f"CREATE {_SCHEMA} (IF NOT EXISTS )?",
    Effect.DROPS_SCHEMA: f"DROP {_SCHEMA} (IF EXISTS )?",
    Effect.USES_SCHEMA: f"USE (?!CATALOG )({_SCHEMA} )?|SHOW TABLES (IN|FROM) ",
    Effect.DROPS_TABLE: "DROP TABLE (IF EXISTS )?",
    Effect.WRITES_TABLE: "(CREATE (OR REPLACE )?|REPLACE )TABLE (IF NOT EXISTS )?"
    "|INSERT (INTO|OVERWRITE) (?!(LOCAL )?DIRECTORY )(TABLE )?"
    "|DELETE FROM |UPDATE |MERGE INTO |TRUNCATE TABLE |ALTER TABLE |OPTIMIZE ",
    Effect.NONE: r"(SELECT|WITH|VALUES|TABLE|FROM|\(|SHOW|DESC|DESCRIBE|EXPLAIN|SET|RESET|REFRESH"
    "|CACHE|UNCACHE|CLEAR|USE CATALOG|CREATE (OR REPLACE )?(GLOBAL )?TEMP(ORARY)? VIEW) ",
}
_WRITES_WITHIN = re.compile(
    r"(?<!\S)(INSERT (INTO|OVERWRITE)|DELETE FROM|MERGE (INTO|WITH)|UPDATE \S+ (AS )?(\S+ )?SET"
    r"|^(EXPLAIN|REFRESH) .*(CREATE|DROP|MATERIALIZED|STREAMING|FOREIGN)|^SET TAG) "
)
_REACHES_OUTSIDE = re.compile(
    r"""(?<!\S)(LOCATION ['"rR]|OPTIONS \(|RENAME TO |SET OWNER |['"]?(PATH|LOCATION)['"]? = """
    r"""|['"](PATH|LOCATION)['"] )"""
)
_BEFORE_A_TABLE = frozenset(
    {"FROM", "JOIN", "TABLE", "USING", "CLONE", "LIKE", "HISTORY", "DETAIL"}
)
_TRAVELS = frozenset({"VERSION", "TIMESTAMP", "FOR", "@"})


@dataclass(frozen=True, slots=True)
class Name:
    text: str
    start: int
    end: int
    queried: bool = False
    """It follows FROM or JOIN, and names no version."""
    certain: bool = True
    """Its place shows it to be a table. Otherwise it has a dot, and may be one."""


@dataclass(frozen=True, slots=True)
class Statement:
    text: str
    effect: Effect
    target: Name | None = None
    names: tuple[Name, ...] = ()
    """What may be tables, besides the target."""

    def replacing(self, changes: Mapping[Name, str]) -> str:
        text = self.text
        for name in sorted(changes, key=lambda name: name.start, reverse=True):
            text = text[: name.start] + changes[name] + text[name.end :]
        return text


def parse(text: str) -> Statement:
    everything = list(_TOKEN.finditer(text))
    tokens = [token for token in everything if not token["blank"]]
    while tokens and tokens[-1][0] == ";":
        tokens.pop()
    words = [re.sub(r"\s", "", token[0].upper()) for token in tokens]
    outline = " ".join(words) + " "
    comments = (token[0] for token in everything if token["blank"])
    # Spark nests comments and continues them after a backslash, which would hide the true verb.
    if ";" in words or any("/*" in each[2:] or each.endswith("\\") for each in comments):
        return Statement(text, Effect.OTHER)
    for effect, form in _FORMS.items():
        if not (opening := re.match(form, outline)):
            continue
        if effect is Effect.NONE:
            if _WRITES_WITHIN.search(outline):
                break
            return Statement(text, effect, None, tuple(_names(tokens, words, -1)))
        place = opening[0].count(" ")
        target = tokens[place] if place < len(tokens) else None
        if not target or not target["name"] or words[place] == "IDENTIFIER":
            break
        if _escapes(effect, words, outline):
            break
        named = Name(target[0], target.start(), target.end())
        return Statement(text, effect, named, tuple(_names(tokens, words, place)))
    return Statement(text, Effect.OTHER)


def _escapes(effect: Effect, words: list[str], outline: str) -> bool:
    """Whether a write could land elsewhere than in its target's own folder."""
    if effect is not Effect.WRITES_TABLE:
        return False
    if words[0] in ("CREATE", "REPLACE", "ALTER"):
        return bool(_REACHES_OUTSIDE.search(outline)) or "${" in outline.replace(" ", "")
    return words[0] == "INSERT" and words.count("INSERT") > 1


def _names(tokens: list[re.Match[str]], words: list[str], target: int) -> Iterator[Name]:
    following = [*words[1:], "", ""]
    defined = {w for i, w in enumerate(words) if following[i : i + 2] == ["AS", "("]}
    for place, token in enumerate(tokens):
        if place <= target or not token["name"] or words[place] in defined:
            continue
        before = words[place - 1] if place else ""
        certain = before in _BEFORE_A_TABLE and following[place] != "("
        if before == "USING" and words[0] != "MERGE":
            continue
        if certain or "." in token[0]:
            queried = certain and before in ("FROM", "JOIN") and words[0] != "SHOW"
            queried = queried and following[place] not in _TRAVELS
            yield Name(token[0], token.start(), token.end(), queried, certain)
