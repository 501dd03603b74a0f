"""The `openlineage` extra: report a run, here to the file `lineage.jsonl`.

Every run needs an engine, and this one takes that of the `arrow` extra.
"""

import json
import os
from pathlib import Path

from etlantic import Graph, OpenLineage, Pipeline, Profile, Sink, Source

transport = {"type": "file", "log_file_path": "lineage.jsonl", "append": True}
os.environ["OPENLINEAGE__TRANSPORT"] = json.dumps(transport)
lineage = OpenLineage(namespace="nightly")

Path("sales.csv").write_text("shop,cents\n007,250\n")
raw = Source(name="raw", asset="sales.csv")
graph = Graph("sales", [raw, Sink(name="saved", input=raw.result, asset="sales.parquet")])
Pipeline.from_graph(graph).run(Profile(engine="arrow", consumers=[lineage])).raise_for_errors()

events = map(json.loads, Path("lineage.jsonl").read_text().splitlines())
assert [event["eventType"] for event in events] == ["START", "COMPLETE"]
