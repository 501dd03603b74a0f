"""The job in many shapes, through the facade and the typed API, beside the same work by hand.

    python -m benchmarks.shapes [--on embedded polars ...] [--shapes small wide ...]

`medallion.py` and `contracts.py` say what each side does. `--on spark` needs the JVM.
"""

from benchmarks import contracts, medallion
from benchmarks.harness import apart, duration, heading, parser, require_equal, row
from benchmarks.job import Job, digest, inputs

SHAPES = {
    "small": Job(rows=10_000),
    "large": Job(rows=5_000_000),
    "wide": Job(rows=500_000, columns=200),
    "strings": Job(rows=200_000, text=2_000),
    "skew": Job(rows=5_000_000, skew=0.9),
    "rejects": Job(rows=5_000_000, rejects=0.3),
    "steps": Job(rows=100, steps=20),
}
FRONT_ENDS = {"embedded": medallion, "spark": medallion} | dict.fromkeys(
    contracts.ENGINES, contracts
)


def side_by_side(engine, job, folder, ways, repeats):
    """For each load, the cost of each way. They must write the same rows."""
    front_end = FRONT_ENDS[engine]
    costs = [apart(front_end.costs, way, engine, job, folder, repeats) for way in ways]
    written = ([*map(digest, front_end.outputs(way, folder))] for way in ways)
    require_equal(f"The rows written on {engine}", *written)
    front_end.clear(folder)
    labels = ["initial", "incremental"] if front_end is medallion else ["typed"]
    return dict(
        zip((f"{engine}, {label}" for label in labels), zip(*costs, strict=True), strict=True)
    )


def main():
    options = parser(__doc__, repeats=2)
    options.add_argument(
        "--on", nargs="+", choices=FRONT_ENDS, default=["embedded", *contracts.ENGINES]
    )
    options.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    options.add_argument("--unchecked", action="store_true", help="also time code with no checks")
    given = options.parse_args()
    ways = ["ours", "by_hand", *["unchecked"] * given.unchecked]
    heading("Shape", "Run", "Ours", "By hand", "Ratio", "Cold", "Cold ratio", *ways[2:])
    for shape in given.shapes:
        with inputs(job := SHAPES[shape]) as folder:
            for engine in given.on:
                found = side_by_side(engine, job, folder, ways, given.repeats)
                for label, (ours, hand, *bare) in found.items():
                    cold = duration(ours.cold), ours.cold / hand.cold
                    unchecked = (ours.warm / each.warm for each in bare)
                    row(shape, label, ours, hand, ours.warm / hand.warm, *cold, *unchecked)


if __name__ == "__main__":
    main()
