"""Assemble the source of one module."""

from __future__ import annotations

import builtins
import keyword
import re
from collections import defaultdict
from collections.abc import Iterable

_WIDTH = 100
_ETLANTIC = (
    "Data Extract IncrementalStrategy Input Load Output Pipeline Profile QualityAction QualityGate "
    "QualityPolicy Rule Transformation"
)
_KNOWN = {
    "decimal": ["Decimal"],
    "typing": ["Any"],
    "pydantic": ["Field"],
    "pyspark.sql": ["Column", "DataFrame", "SparkSession"],
    "delta_plugin": ["CatalogStaging", "CatalogTable"],
    "etlantic": _ETLANTIC.split(),
    "etlantic.sdk": ["Given", "expr"],
}


class Names:
    """Hands out identifiers that clash with nothing."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {*taken, *keyword.kwlist}

    def fresh(self, wanted: str) -> str:
        base = re.sub(r"\W+", "_", wanted, flags=re.ASCII).strip("_") or "unnamed"
        name = base = f"n{base}" if base[0].isdigit() else base
        number = 1
        while name in self._taken:
            name = f"{base}_{(number := number + 1)}"
        self._taken.add(name)
        return name


class Module:
    def __init__(self) -> None:
        self.blocks: list[str] = []
        known = (name for names in _KNOWN.values() for name in names)
        self.names = Names([*known, *dir(builtins), "F", "datetime", "rule", "spark"])
        self._imported: dict[tuple[str, str], str] = {}

    def class_name(self, wanted: str) -> str:
        return self.names.fresh("".join(map(str.capitalize, re.split(r"[\W_]+", wanted))))

    def imported(self, module: str, name: str) -> str:
        if (module, name) not in self._imported:
            self._imported[module, name] = self.names.fresh(name)
        return self._imported[module, name]

    def text(self, docstring: str) -> str:
        body = "\n\n\n".join(self.blocks)
        used = set(re.findall(r"\w+", re.sub(r'"(?:[^"\\\n]|\\.)*"', "", body)))
        lines = {
            module: call(
                f"from {module} import ", [name for name in names if name in used], bare=True
            )
            for module, names in _KNOWN.items()
            if used & set(names)
        }
        own = defaultdict(list)
        for (module, name), alias in sorted(self._imported.items()):
            own[module].append(name if alias == name else f"{name} as {alias}")
        groups: list[list[str | None]] = [
            ["import datetime" * ("datetime" in used), lines.get("decimal"), lines.get("typing")],
            [
                lines.get("pydantic"),
                lines.get("pyspark.sql"),
                "from pyspark.sql import functions as F",
            ],
            [lines.get(module) for module in ("delta_plugin", "etlantic", "etlantic.sdk")],
            [call(f"from {module} import ", names, bare=True) for module, names in own.items()],
        ]
        imports = "\n\n".join(filter(None, ("\n".join(filter(None, group)) for group in groups)))
        return f'"""{docstring}"""\n\n{imports}\n\n\n{body}\n'


def call(
    start: str, arguments: list[str], indent: int = 0, brackets: str = "()", bare: bool = False
) -> str:
    """On one line if it fits, and otherwise with one argument to a line."""
    opening, closing = list(brackets)
    flat = start + (", ".join(arguments) if bare else f"{opening}{', '.join(arguments)}{closing}")
    if "\n" not in flat and indent + len(flat) <= _WIDTH:
        return flat
    return (
        f"{start}{opening}\n{indented(''.join(f'{each},{chr(10)}' for each in arguments))}{closing}"
    )


def indented(text: str) -> str:
    return re.sub(r"(?m)^(?=.)", "    ", text)
