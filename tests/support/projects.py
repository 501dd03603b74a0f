"""A copy of the shop project in a folder of its own."""

import shutil
import sys
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest.mock import patch

from etlantic import JsonLinesHistory
from etlantic.orchestration.receipts import Receipts
from etlantic.sdk import HistoryQuery
from tests.support.webhooks import receiver

CONFIGURATION = """
[profiles.local]
artifacts = "artifacts"
history = "runs.jsonl"

[profiles.local.assets]
orders = "orders.csv"
ledger = "delta://ledger"
snapshots = "delta://snapshots"
report = "report.parquet"
audit = "audit.parquet"
"""


ANNOUNCED = """
from etlantic import OutboundEvent

class Said(Data):
    run_id: str

class Shop(Shop):
    booked = OutboundEvent(Said, on="artifact.materialized", of="ledger", to="ops")
    done = OutboundEvent(Said, on="run.completed", to="ops")
    broken = OutboundEvent(Said, on="run.failed", to="ops")
"""
TELLING = """
[profiles.local.outbound_policy]
allowed_hosts = ["127.0.0.1"]
allowed_schemes = ["http"]
allowed_networks = ["127.0.0.1/32"]
timeout = 120

[profiles.local.webhooks]
ops.url = "{url}"
"""


class Project:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        shutil.copy(Path(__file__).with_name("shop.py"), folder)
        (folder / "etlantic.toml").write_text(CONFIGURATION)
        (folder / "orders.csv").write_text("id,cents\n1,100\n2,200\n")

    def add_order(self, id, cents):
        with (self.folder / "orders.csv").open("a") as orders:
            orders.write(f"{id},{cents}\n")

    def trouble(self, step, kind):
        (self.folder / f"{step}.trouble").write_text(kind)

    def calls(self, step):
        return (self.folder / "calls.txt").read_text().split().count(step)

    def history(self):
        return list(JsonLinesHistory(self.folder / "runs.jsonl").scan(HistoryQuery()))

    def tables(self):
        """The ids in each target that exists."""
        import pyarrow.parquet as pq
        from deltalake import DeltaTable

        found = {path.stem: pq.read_table(path) for path in self.folder.glob("*.parquet")}
        for log in self.folder.glob("*/_delta_log"):
            found[log.parent.name] = pq.read_table(DeltaTable(log.parent).file_uris())
        return {name: sorted(rows["id"].to_pylist()) for name, rows in found.items()}

    @contextmanager
    def announcing(self):
        """The shop sends events to a server on loopback. Gives what lists their names so far."""
        with receiver() as server:
            shop = self.folder / "shop.py"
            shop.write_text(shop.read_text() + ANNOUNCED)
            (self.folder / "etlantic.toml").write_text(
                CONFIGURATION + TELLING.format(url=server.url)
            )
            yield lambda: [body["event"] for *_, body in server.received]

    @contextmanager
    def losing(self, task):
        """The task's first try does all its work, and is lost before it can say so."""
        write, pending = Receipts.write, {task}

        def failing(receipts, key, result):
            if key in pending:
                pending.remove(key)
                raise ConnectionError("The worker is lost.")
            write(receipts, key, result)

        with patch.object(Receipts, "write", failing):
            yield
        assert not pending

    @contextmanager
    def entered(self):
        """As a new process there would be: with no other project's module loaded."""
        path = list(sys.path)
        sys.modules.pop("shop", None)
        try:
            with chdir(self.folder):
                yield self
        finally:
            sys.modules.pop("shop", None)
            sys.path[:] = path


def everywhere(*ids):
    return {name: list(ids) for name in ("ledger", "snapshots", "report", "audit")}
