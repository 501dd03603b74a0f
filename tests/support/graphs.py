"""Small graphs of plain nodes, on the Polars engine and memory storage."""

from etlantic import Graph, OutputRef, Pipeline, Profile, RunRequest, Sink, Source, Step


def ref(name):
    return OutputRef(*name.split("."))


def source(name="raw", **options):
    return Source(name=name, asset=name, **options)


def step(name, reads, function=lambda rows: rows, on="polars", **options):
    return Step(name=name, inputs={"rows": ref(reads)}, implementations={on: function}, **options)


def sink(name, reads, **options):
    return Sink(name=name, input=ref(reads), asset=name, **options)


def memory(rows=None):
    from etlantic.storage import Memory

    return Memory(rows)


def ids(store, column="id"):
    return sorted(row[column] for row in store.rows())


def codes(found):
    return [each.code for each in getattr(found, "diagnostics", found)]


class Bench:
    """A pipeline with a memory store for each of its assets, reachable as attributes."""

    def __init__(self, *nodes, rows=({"id": 1}, {"id": 2}), persist=None, **settings):
        self.pipeline = Pipeline.from_graph(Graph("bench", nodes, persist=persist or {}))
        self.assets = {
            node.asset: memory(list(rows) if isinstance(node, Source) else None)
            for node in nodes
            if hasattr(node, "asset")
        } | settings.pop("assets", {})
        self.profile = Profile(assets=self.assets, **settings)
        vars(self).update(self.assets)

    def run(self, intent="standard", **request):
        return self.pipeline.run(self.profile, RunRequest(intent=intent, **request))

    def ok(self, intent="standard", **request):
        return self.run(intent, **request).raise_for_errors()

    def plan(self, intent="standard", **request):
        return self.pipeline.plan(self.profile, RunRequest(intent=intent, **request))

    def faults(self, intent="standard", **request):
        return self.pipeline.validate(self.profile, RunRequest(intent=intent, **request)).errors

    def debug(self, request=None):
        return self.pipeline.debug(self.profile, request)
