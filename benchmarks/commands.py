"""The two commands, from the start of the process to its end.

    python -m benchmarks.commands [--rows 10000 5000000]

Each `run` stands beside a script that does the job by hand; see `contracts.py` and `medallion.py`.
"""

import sys
from functools import partial
from pathlib import Path

from benchmarks.harness import duration, heading, measure, parser, row, run
from benchmarks.job import Job, inputs

PREAMBLE = """
from pathlib import Path
from benchmarks import contracts, medallion
from benchmarks.job import Job
job, here = Job(), Path.cwd()
"""
LOAD = "(spark, job, 'shop')(medallion.read(spark, here, 'first'), False)"
SCRIPTS = {
    "typed.py": "Chain = contracts.pipeline(job)",
    "typed_by_hand.py": "contracts.by_hand('polars', job, 'first.parquet', here / 'h', None)",
    "facade.py": f"medallion.ours{LOAD}",
    "facade_by_hand.py": f"spark = medallion.session('embedded', here); medallion.by_hand{LOAD}",
}
ASSETS = "--asset raw=first.parquet --asset out=out.parquet"
RUNS = {
    f"etlantic run typed.py:Chain {ASSETS}": "typed_by_hand.py",
    "sparkforge run facade.py --warehouse ours": "facade_by_hand.py",
}


def seconds(line, repeats, folder=None):
    program, *arguments = line.split()
    command = [Path(sys.executable).with_name(program), *arguments]
    return measure(partial(run, command, cwd=folder, quiet=True), repeats).warm


def slowest_help(program, subcommands, repeats):
    lines = (f"{program} {name} --help" for name in subcommands)
    return max((seconds(line, repeats), line) for line in lines)


def main():
    from etlantic import cli
    from migration.cli import COMMANDS

    options = parser(__doc__, repeats=3)
    options.add_argument("--rows", type=int, nargs="+", default=[10_000, 5_000_000])
    given = options.parse_args()
    heading("Command", "Time")
    for program, subcommands in {"etlantic": cli.main.commands, "sparkforge": COMMANDS}.items():
        for names in ([""], subcommands):
            took, line = slowest_help(program, names, given.repeats)
            row(line, duration(took))
    heading("Command", "Rows", "Ours", "By hand", "Ratio")
    for rows in given.rows:
        with inputs(Job(rows=rows)) as folder:
            for name, text in SCRIPTS.items():
                (folder / name).write_text(PREAMBLE + text)
            for line, script in RUNS.items():
                ours, hand = (
                    seconds(each, given.repeats, folder) for each in (line, f"python {script}")
                )
                row(
                    " ".join(line.split()[:2]),
                    f"{rows:,}",
                    duration(ours),
                    duration(hand),
                    ours / hand,
                )


if __name__ == "__main__":
    main()
