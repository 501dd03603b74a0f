"""The job at its usual size and at ten times that, in one dimension at a time.

    python -m benchmarks.scaling [--on embedded polars ...] [--of rows columns ...]

`--on spark` needs the JVM, and `--by-hand` times the hand-written job in place of ours.
"""

from dataclasses import replace

from benchmarks import history
from benchmarks.harness import apart, heading, parser, row
from benchmarks.job import Job, inputs
from benchmarks.shapes import FRONT_ENDS, side_by_side

USUAL = {"rows": 5_000_000, "columns": 100, "rules": 50, "steps": 20}
USUAL_COMMITS = 100
BASE = Job(rows=10_000)


def grown(dimension, engines, way, repeats):
    found = {}
    for times in (1, 10):
        job = replace(BASE, **{dimension: USUAL[dimension] * times})
        with inputs(job) as folder:
            for engine in engines:
                for label, (cost,) in side_by_side(engine, job, folder, [way], repeats).items():
                    found.setdefault(label, []).append(cost)
    return found


def aged(engines, way, repeats):
    found = {}
    for engine in engines:
        with inputs(BASE) as folder:
            for (own, _), cost in apart(
                history.costs, way, engine, BASE, folder, repeats, USUAL_COMMITS
            ).items():
                found.setdefault(f"{engine}, {'ours' if own else 'others'}", []).append(cost)
    return found


def main():
    options = parser(__doc__, repeats=1)
    options.add_argument("--on", nargs="+", choices=FRONT_ENDS, default=["embedded", "polars"])
    options.add_argument(
        "--of", nargs="+", choices=[*USUAL, "commits"], default=[*USUAL, "commits"]
    )
    options.add_argument(
        "--by-hand", dest="way", action="store_const", const="by_hand", default="ours"
    )
    given = options.parse_args()
    heading("Ten times the", "Run", "Usual", "Ten times", "Time", "Memory")
    for dimension in given.of:
        arguments = given.on, given.way, given.repeats
        found = aged(*arguments) if dimension == "commits" else grown(dimension, *arguments)
        for label, (usual, large) in found.items():
            growth = large.warm / usual.warm, large.megabytes / usual.megabytes
            row(dimension, label, usual, large, *growth)


if __name__ == "__main__":
    main()
