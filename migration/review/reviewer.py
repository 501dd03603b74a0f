"""`plan` and `parity`, for one script or a folder of them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from etlantic import DiagnosticError
from etlantic.sdk import Code, fault
from migration.review.acceptance import accept, read_acceptances
from migration.review.causes import cause_of_error
from migration.review.findings import Findings
from migration.review.model import UNEXPLAINED, Review, SignOff, Verdict
from migration.review.plans import compare_plans
from migration.review.runs import RunComparison
from migration.rows import TOLERANCE, check_tolerance
from migration.scanning import Inventory, scan
from migration.scanning.sources import files_under
from migration.trials import recordings
from migration.trials.bench import OURS, Bench
from migration.trials.libraries import Library
from migration.trials.model import Evidence, Trial

Place = str | os.PathLike[str]

_ALWAYS_UNCHECKED = (
    "Other inputs, parameters and branches of the script than those of this run.",
    "Table properties, history, comments and permissions; shadows are always Delta tables.",
    "Stored views over the targets, which go on reading the real tables.",
    "The rows of log tables and of tables that the script writes by itself.",
)

_ALWAYS_RAISED = re.compile(r"(?m)^(ModuleNotFound|Import|Syntax|Indentation)Error\b|\bPMGRAPH\d")
"""Errors that a run's results would not have prevented."""


@dataclass(frozen=True, kw_only=True)
class Legacy:
    """Where SparkForge's side comes from. By default, the SparkForge installed here."""

    path: Place | None = None
    """Its `src` folder."""
    python: Place | None = None
    """Another Python that has it."""
    replay: Place | None = None
    """A folder of recordings to use in its place."""
    record: Place | None = None
    """A folder to store its side in."""

    def check(self) -> None:
        if self.replay and (self.path or self.python or self.record):
            raise fault(Code.INVALID_ARGUMENT, "A replay takes the place of any other source.")
        if self.record:
            recordings.check_empty(Path(self.record))
        if not (self.replay or self.python):
            Library.legacy(self.path)

    def evidence(self, bench: Bench, name: str, runs: bool) -> Evidence:
        if self.replay:
            return recordings.load(Path(self.replay, name), bench)
        if self.python:
            path = Path(self.path).absolute() if self.path else None
            found = recordings.from_other_python(Path(self.python), bench, runs, path)
        else:
            found = bench.trial(Library.legacy(self.path), runs=runs)
        if self.record:
            recordings.save(found, Path(self.record, name))
        return found


def plan(
    script: Place,
    spark: Any,
    *,
    against: Legacy | None = None,
    params: Mapping[str, str] | None = None,
    args: Sequence[str] = (),
    accepted: Place | None = None,
) -> SignOff:
    """Build the script's pipelines, run none, and compare them with SparkForge's if asked to."""
    if against:
        against.check()
    bench = partial(Bench, spark=spark, params=params, args=args)
    return _sign_off("plan", Path(script), bench, partial(_planned, against), accepted)


def parity(
    script: Place,
    spark: Any,
    *,
    legacy: Legacy | None = None,
    params: Mapping[str, str] | None = None,
    args: Sequence[str] = (),
    accepted: Place | None = None,
    tolerance: float = TOLERANCE,
    show_rows: int = 0,
) -> SignOff:
    """Run the script under both libraries in shadow schemas, and compare all that they give."""
    check_tolerance(tolerance)
    (legacy := legacy or Legacy()).check()
    bench = partial(Bench, spark=spark, params=params, args=args)
    review = partial(_compared, legacy, tolerance, show_rows)
    return _sign_off("parity", Path(script), bench, review, accepted)


def _sign_off(
    command: str,
    root: Path,
    bench_for: Callable[[Path], Bench],
    fill: Callable[[Bench, Review], None],
    accepted: Place | None,
) -> SignOff:
    entries = read_acceptances(Path(accepted)) if accepted else []
    reviews: dict[Path, Review] = {}
    inventory = scan(root)
    for path, name in _scripts(root, inventory):
        review = reviews[path.resolve()] = Review(script=name)
        if path.suffix.lower() == ".dbc":
            review.verdict = Verdict.REFUSED
            review.message = "An archive cannot be run. Export its notebooks as source or .ipynb."
            continue
        try:
            with bench_for(path) as bench:
                fill(bench, review)
        except DiagnosticError as error:
            if root.is_file() or error.diagnostics[0].code is Code.NO_LEGACY:
                raise
            review.verdict, review.message = Verdict.RAISED, str(error)
    unused = accept(list(reviews.values()), entries)
    _settle(reviews, {pipeline.file for pipeline in inventory.pipelines})
    return SignOff(command=command, reviews=list(reviews.values()), unused_acceptances=unused)


def _settle(reviews: Mapping[Path, Review], declaring: set[str]) -> None:
    """The verdicts that depend on the acceptances, or on the other scripts."""
    used = {
        (path.parent / file).resolve()
        for path, review in reviews.items()
        for file in list(review.code_hashes)[1:]
    }
    for path, review in reviews.items():
        if review.verdict is Verdict.DIFFERENT and all(d.accepted for d in review.differences):
            review.verdict = Verdict.ACCEPTED
        elif path in used and not (review.tables or review.differences or review.plans):
            review.verdict = Verdict.HELPER
        elif review.verdict is Verdict.NO_PIPELINE and review.script in declaring:
            review.verdict = Verdict.NOTHING_COMPARED
            review.message = "The script declares a pipeline, but ended without building it."
        if review.gaps and review.verdict in (Verdict.SAME, Verdict.ACCEPTED):
            review.verdict = Verdict.INCOMPLETE
        if review.verdict in (Verdict.INCOMPLETE, Verdict.DIFFERENT):
            review.message = "\n".join(review.gaps) or review.message


def _scripts(root: Path, inventory: Inventory) -> Iterator[tuple[Path, str]]:
    copies = {file.file for file in inventory.files if file.status == "library copy"}
    for path in files_under(root):
        name = path.name if root.is_file() else path.relative_to(root).as_posix()
        if root.is_file() or name not in copies:
            yield path, name


def _planned(against: Legacy | None, bench: Bench, review: Review) -> None:
    new = bench.trial(OURS, runs=False)
    _forgive(new.trial, review)
    review.plans = [str(runner.explain()) for runner in new.runners if not new.trial.refusal]
    if against is None or _is_hopeless(new.trial):
        _describe(review, new=new.trial)
        review.verdict, review.message = _trouble(new.trial) or (Verdict.PLANNED, None)
        return
    old = against.evidence(bench, review.script, runs=False)
    _forgive(old.trial, review)
    _describe(review, new=new.trial, old=old.trial)
    review.not_checked.append("Rows and reports, since nothing ran. `sparkforge parity` runs it.")
    _conclude(review, old.trial, new.trial, Findings(), compared=True)


def _compared(legacy: Legacy, tolerance: float, samples: int, bench: Bench, review: Review) -> None:
    if legacy.replay and Path(legacy.replay, review.script).is_dir():
        bench.pins = dict(legacy.evidence(bench, review.script, runs=True).trial.pins)
    # Ours goes first, so that the warming up of Spark never counts against SparkForge.
    new = bench.trial(OURS, runs=True)
    if _is_hopeless(new.trial):
        _describe(review, new=new.trial)
        review.verdict, review.message = _trouble(new.trial) or (Verdict.NO_PIPELINE, None)
        return
    old = legacy.evidence(bench, review.script, runs=True)
    _describe(review, new=new.trial, old=old.trial)
    findings, compared = Findings(), False
    if not old.trial.refusal:
        runs = RunComparison(
            old, new, lambda how: bench.trial(OURS, runs=True, adjust=how), tolerance, samples
        )
        review.tables = runs.compare(findings)
        review.gaps = list(runs.gaps())
        compared = bool(review.tables) and (runs.wrote_rows() or bool(findings.all()))
        review.timings = list(runs.timings())
        review.not_checked += runs.not_checked
    if unpinned := sorted({*old.trial.unpinned, *new.trial.unpinned}):
        review.not_checked.append(f"That these inputs stayed the same: {', '.join(unpinned)}.")
    if old.trial.versions["PySpark"] != new.trial.versions["PySpark"] or legacy.replay:
        review.not_checked.append("Speed: the two sides did not run on the same Spark session.")
    review.not_checked += _ALWAYS_UNCHECKED
    _conclude(review, old.trial, new.trial, findings, compared)


def _is_hopeless(trial: Trial) -> bool:
    """Whether running SparkForge too could tell nothing more."""
    known = trial.error and cause_of_error(trial.error) != UNEXPLAINED
    return bool(trial.refusal) or not (trial.outlines or known)


def _forgive(trial: Trial, review: Review) -> None:
    """A script may well fail on the empty report of a run that did not happen."""
    if trial.error and trial.skipped_runs and not _ALWAYS_RAISED.search(trial.error):
        error = trial.error.strip().splitlines()[-1][:200]
        note = f"Any pipeline built after the script raised, perhaps for want of a run: {error}"
        review.not_checked += [note] * (note not in review.not_checked)
        trial.error = None


def _describe(review: Review, **sides: Trial) -> None:
    new, old = sides["new"], sides.get("old")
    review.new, review.code_hashes, review.pins = new.outlines, new.code_hashes, new.pins
    review.versions = {side: trial.versions for side, trial in sorted(sides.items(), reverse=True)}
    review.own_writes = list(dict.fromkeys(w for t in sides.values() for w in t.own_writes))
    review.not_checked += [
        f"That {table} stayed the same, as it has no versions."
        for table, version in new.pins.items()
        if version is None
    ]
    if old:
        review.old = old.outlines
        if old.dialect != new.dialect:
            review.not_checked.append(
                "The text of the rules, which the two sessions print unalike."
            )
        if old.code_hashes != new.code_hashes and not (old.error or new.error):
            review.not_checked.append("That both sides ran the same modules: their hashes differ.")


def _trouble(trial: Trial) -> tuple[Verdict, str] | None:
    if trial.refusal:
        return Verdict.REFUSED, f"{trial.refusal} That cannot be kept from real data."
    if trial.error:
        return Verdict.RAISED, trial.error
    return None if trial.outlines else (Verdict.NO_PIPELINE, "The script builds no pipeline.")


def _conclude(review: Review, old: Trial, new: Trial, findings: Findings, compared: bool) -> None:
    if new.error and not old.error:
        findings.add(cause_of_error(new.error), None, "The script now raises an error.")
    elif not (old.error or old.refusal):
        compare_plans(old, new, findings)
    review.differences = findings.all()
    if trouble := _trouble(new):
        review.verdict, review.message = trouble
    elif trouble := _trouble(old):
        review.verdict, review.message = trouble[0], f"Under SparkForge: {trouble[1]}"
    elif not compared:
        review.verdict = Verdict.NOTHING_COMPARED
        review.message = "No run of the script wrote any rows to compare."
    elif review.differences:
        review.verdict = Verdict.DIFFERENT
