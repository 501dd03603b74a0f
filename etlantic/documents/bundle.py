"""A DPCS document, with the contracts that it refers to."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from etlantic.diagnostics import did_you_mean
from etlantic.documents import dtcs, odcs_schema
from etlantic.documents.odcs_reader import by_name, contracts_in
from etlantic.documents.text import Part, read
from etlantic.documents.writing import FORMAT, ROOT, Writer
from etlantic.graph import Contract

_ROOT_KEYS = (
    *("dpcsVersion", "id", "name", "version", "interface", "contractReferences", "steps", "graph"),
    *("dataFlow", "lineage", "metadata", "scheduling", "security", "governance", "execution"),
    *(f"etlantic:{key}" for key in ("format", "name", "description", "descriptive", "order")),
    "etlantic:outbound",
)
UNSUPPORTED = ("controlFlow", "qualityGates", "failureSemantics")


class Bundle:
    def __init__(self, root: Part, fetch: Callable[[str, Part], Part]) -> None:
        self.root = root.only([*_ROOT_KEYS, *UNSUPPORTED])
        for key, wanted in (("dpcsVersion", "1.0.0"), ("etlantic:format", FORMAT)):
            if (root[key].value if key == "dpcsVersion" else root[key].value or wanted) != wanted:
                raise root[key].error(f"must be {wanted}")
        interface = root["interface"].only(["inputs", "outputs"])
        sides = (interface["inputs"], root["steps"], interface["outputs"])
        self.inputs, self.steps, self.outputs = (by_name(side, "id") for side in sides)
        self._references = by_name(root["contractReferences"], "id")
        self._fetch = fetch
        self._documents: dict[str, Part] = {}
        self._contracts: dict[str, Contract | None] = {}

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> Bundle:
        """`path` is a DPCS file, or a folder that `etlantic generate` wrote."""
        file = Path(path) / ROOT if Path(path).is_dir() else Path(path)

        def fetch(kind: str, location: Part) -> Part:
            if "://" in location.text:
                raise location.error("is a URL; only files are read")
            document = read(file.parent / location.text)
            (odcs_schema.check if kind == "odcs" else dtcs.check)(document)
            return document

        return cls(read(file), fetch)

    @classmethod
    def of(cls, writer: Writer) -> Bundle:
        parts = {path: Part.of(document, path) for path, document in writer.documents.items()}
        return cls(parts[ROOT], lambda _, location: parts[location.text])

    def contract(self, reference: Part) -> Contract | None:
        if reference.text not in self._contracts:
            found = list(contracts_in(self._document("odcs", reference)).values())
            if len(found) > 1:
                raise reference.error(f"names a document with {len(found)} schemas, not one")
            self._contracts[reference.text] = found[0] if found else None
        return self._contracts[reference.text]

    def transformation(self, step: Part) -> Part:
        return step["etlantic:transformation"] or self._document("dtcs", step["contractRef"])

    def _document(self, kind: str, reference: Part) -> Part:
        name = reference.text
        declared = self._references.get(name)
        if declared is None and "/" not in name:
            hint = did_you_mean(name, self._references)
            raise reference.error(f"names '{name}', which contractReferences lacks", hint)
        if declared and declared.only(["id", "type", "location", "version"])["type"].text != kind:
            raise reference.error(f"must name a contract of type {kind}")
        if name not in self._documents:
            self._documents[name] = self._fetch(
                kind, declared["location"] if declared else reference
            )
        return self._documents[name]
