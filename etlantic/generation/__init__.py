"""Files made from a valid pipeline. The same pipeline always gives the same bytes."""

from __future__ import annotations

import json
from typing import Any

from etlantic.documents.outline import outline_of
from etlantic.documents.text import dump
from etlantic.documents.writing import Writer
from etlantic.generation import diagrams, interface, site
from etlantic.generation.lineage import lineage_of
from etlantic.generation.sql import scripts


def generate(pipeline: Any) -> dict[str, str]:
    """The text of each file, by its path. No profile is needed, and no data is read."""
    outline = outline_of(pipeline)
    writer, lineage = Writer(outline), lineage_of(outline)
    sql = scripts(outline)
    return {
        **{path: dump(document) for path, document in writer.documents.items()},
        **{f"sql/{writer.ids[step]}.sql": text for step, text in sql.items()},
        "graph.mmd": diagrams.mermaid(outline),
        "graph.dot": diagrams.graphviz(outline),
        "lineage.json": json.dumps(lineage, indent=1, ensure_ascii=False) + "\n",
        "interface.md": interface.markdown(outline, writer),
        "index.html": site.page(outline, writer, lineage, sql),
    }
