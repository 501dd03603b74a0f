"""A Spark standalone cluster on loopback, which loses a worker in the middle of each write."""

from scripts.fresh_machine.machine import NAME, ROOT


def test_a_run_outlives_a_worker_and_writes_each_row_once(machine, wheel):
    machine.create()
    machine.install(f"{NAME}[spark] @ {wheel.as_uri()}")
    print(machine.run("python", ROOT / "scripts/fresh_machine/cluster_job.py").stdout)
