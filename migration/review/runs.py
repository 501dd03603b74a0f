"""Compare the reports and tables of each run, and find the cause of what differs.

A cause that a setting undoes is tested by running our side again with that setting. What still
differs then is matched with the signs of the other causes, or is unexplained.
"""

from __future__ import annotations

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

from delta_plugin.names import quote
from migration.review.causes import SETTINGS, Signs
from migration.review.findings import Findings
from migration.review.model import UNEXPLAINED, ComparedTable, Difference, Timing
from migration.rows import RowComparison, compare_rows
from migration.trials.model import Evidence, RunTrace, StepOutline, StepTrace

Rerun = Callable[[Callable[[Any], None] | None], Evidence]
"""Runs our side again, with a change to each pipeline."""

_WAS_ABSENT, _IS_ABSENT = "the table was not made", "the table is not made"


class RunComparison:
    def __init__(
        self, old: Evidence, new: Evidence, rerun: Rerun, tolerance: float, samples: int
    ) -> None:
        self._old = old
        self._stages: list[tuple[str, Evidence]] = [("", new)]
        self._rerun = rerun
        self._tolerance = tolerance
        self._samples = samples
        self._volatile: dict[str, list[str]] = defaultdict(list)
        self._compared: dict[tuple[int, int, int, str], RowComparison] = {}
        self._codes: dict[tuple[int, str], set[str]] = defaultdict(set)
        self._blamed: dict[tuple[int, str], str] = {}
        self._runs = list(zip(old.trial.runs, new.trial.runs, strict=False))
        self._unsteady: list[str] = []
        self.not_checked: list[str] = []

    def compare(self, findings: Findings) -> list[ComparedTable]:
        new = self._stages[0][1]
        before, after = ([_title(r) for r in side.trial.runs] for side in (self._old, new))
        if before != after:
            findings.add(UNEXPLAINED, None, f"The script's runs were {before}, and are {after}.")
        if self._differs(new):
            self._try_settings()
            self._find_volatile_columns()
        for number, (run, _) in enumerate(self._runs):
            for step in self._steps(number):
                self._judge(number, step, findings)
            self._judge_status(number, run, findings)
        self._note_idle_steps()
        return list(self._tables())

    def gaps(self) -> Iterator[str]:
        """What agrees only because it was never put to the test."""
        latest = {
            (old.pipeline, name): n for n, (old, _) in enumerate(self._runs) for name in old.steps
        }
        failed = {name for (_, name), number in latest.items() if self._shared_error(number, name)}
        yield from (f"'{name}' fails under both libraries." for name in sorted(failed))
        reached = {
            step.table
            for number, (old, new) in enumerate(self._runs)
            for step in self._steps(number)
            if step.table in old.tables and step.name in old.steps | new.steps
        }
        outlines = self._old.trial.outlines
        declared = {s.table for each in outlines for s in each.steps if s.table and s.writes}
        yield from (f"No run of the script writes {table}." for table in sorted(declared - reached))
        yield from (
            f"Every column of {t} differs each time that it is made." for t in self._unsteady
        )

    def wrote_rows(self) -> bool:
        """If not, the shadows are equal only because they began as copies of one table."""
        sides = (run for pair in self._runs for run in pair)
        return any(step.facts["rows_written"] for run in sides for step in run.steps.values())

    def timings(self) -> Iterator[Timing]:
        for number, (old, new) in enumerate(self._runs):
            title = f"{number + 1}: {_title(old)}"
            pairs = [(name, old.steps[name], new.steps.get(name)) for name in old.steps]
            whole = (None, _total(old), _total(new))
            for name, before, after in [*pairs, whole]:
                if after:
                    yield Timing(
                        run=title,
                        step=name,
                        old_seconds=before.seconds,
                        new_seconds=after.seconds,
                        old_jobs=before.jobs,
                        new_jobs=after.jobs,
                    )

    def _note_idle_steps(self) -> None:
        writes = [
            (name, step.facts["rows_written"])
            for pair in self._runs
            for run in pair
            for name, step in run.steps.items()
            if step.facts["output_table"] and not step.error
        ]
        for name in sorted({name for name, _ in writes} - {name for name, rows in writes if rows}):
            self._skip(f"What '{name}' does to rows, since it wrote none in any run.")

    def _differs(self, new: Evidence) -> bool:
        return any(
            self._report_changes(self._old, new, number, step.name)
            or not self._rows(self._old, new, number, step.table).equal
            for number in range(len(self._runs))
            for step in self._steps(number)
        )

    def _try_settings(self) -> None:
        for code, adjust in SETTINGS.items():
            runs = self._stages[-1][1].trial.runs
            if any(code in step.codes for run in runs for step in run.steps.values()):
                self._stages.append((code, self._rerun(adjust)))

    def _find_volatile_columns(self) -> None:
        code, last = self._stages[-1]
        if all(self._rows(self._old, last, *key).rows == 0 for key in last.frames):
            return
        time.sleep(1)  # A clock column may count whole seconds.
        again = self._rerun(SETTINGS.get(code))
        for number, table in last.frames.keys() & again.frames.keys():
            first, second = last.frames[number, table], again.frames[number, table]
            found = compare_rows(first, second, tolerance=self._tolerance)
            if found.old_rows != found.new_rows:
                self._skip(f"{table} has a different number of rows each time that it is made.")
                continue
            for name in found.columns:
                alone = first.select(quote(name)), second.select(quote(name))
                if (
                    name not in self._volatile[table]
                    and compare_rows(*alone, tolerance=self._tolerance).rows
                ):
                    self._volatile[table].append(name)
        self._compared = {k: v for k, v in self._compared.items() if not self._volatile[k[3]]}

    def _steps(self, number: int) -> list[StepOutline]:
        """Those that a run was handed as an argument are known only from its report."""
        old, new = self._runs[number]
        steps = list(self._old.trial.outlines[old.pipeline].steps)
        tables = {name: s.facts["output_table"] for name, s in (new.steps | old.steps).items()}
        named, written = {step.name for step in steps}, {step.table for step in steps}
        extra = [(n, t and t.lower()) for n, t in tables.items() if n not in named]
        written |= {table for _, table in extra}
        extra += [(table, table) for table in old.tables | new.tables if table not in written]
        blank: dict[str, Any] = {"layer": "", "inputs": (), "rules": {}, "threshold": 0}
        return steps + [StepOutline(name=n, table=t, writes={"": ""}, **blank) for n, t in extra]

    def _judge(self, number: int, step: StepOutline, findings: Findings) -> None:
        base, last = self._stages[0][1], self._stages[-1][1]
        ours = _trace(last, number, step.name)
        self._codes[self._runs[number][0].pipeline, step.name].update(ours.codes if ours else ())
        if error := self._shared_error(number, step.name):
            self._skip(f"'{step.name}' fails under both libraries: {self._error(error)}")
        if not self._describe(self._old, base, number, step):
            return
        left = self._describe(self._old, last, number, step)
        for (_, before), (code, after) in pairwise(self._stages):
            for found in self._note(code, after, before, number, step, findings):
                found.proven = not left and (found.proven or found.setting is None)
                found.setting = self._setting(code, after)
        if left:
            self._note(self._cause(number, step), self._old, last, number, step, findings)

    def _shared_error(self, number: int, name: str) -> str | None:
        theirs, ours = (_trace(side, number, name) for side in (self._old, self._stages[-1][1]))
        return ours.error if ours and theirs and theirs.error else None

    def _judge_status(self, number: int, old: RunTrace, findings: Findings) -> None:
        new = self._runs[number][1]
        if old.status != new.status and not findings.all():
            detail = f"Run {number + 1} was {old.status}, and is {new.status}."
            findings.add(UNEXPLAINED, None, detail)

    def _note(
        self,
        code: str,
        old: Evidence,
        new: Evidence,
        number: int,
        step: StepOutline,
        findings: Findings,
    ) -> Iterator[Difference]:
        details = self._describe(old, new, number, step)
        noted = [findings.add(code, step, f"Run {number + 1}: {text}.") for text in details]
        for found in noted[:1]:
            rows = self._rows(old, new, number, step.table if step.writes else None)
            found.rows = max(found.rows, rows.rows)
            found.samples = list(rows.samples) or found.samples
        return iter(noted[:1])

    def _describe(self, old: Evidence, new: Evidence, number: int, step: StepOutline) -> list[str]:
        rows = self._rows(old, new, number, step.table if step.writes else None)
        details = list(rows.schema_changes)
        if rows.rows and not {_WAS_ABSENT, _IS_ABSENT} & set(details):
            details.append(
                f"{rows.only_old:,} of {rows.old_rows:,} old rows are gone, "
                f"and {rows.only_new:,} of {rows.new_rows:,} rows are new"
            )
            if rows.old_rows == rows.new_rows and rows.columns:
                details[-1] += f"; the values differ in {', '.join(rows.columns)}"
        return details + self._report_changes(old, new, number, step.name)

    def _report_changes(self, old: Evidence, new: Evidence, number: int, name: str) -> list[str]:
        before, after = _trace(old, number, name), _trace(new, number, name)
        if before is None or after is None:
            return [] if before is after else [f"'{name}' is in one report only"]
        if before.facts["status"] != after.facts["status"]:
            change = "now fails" if after.error else "no longer fails"
            return [f"'{name}' {change}: {self._error(after.error or before.error or '')}"]
        changes = [
            f"{key} was {was} and is {after.facts.get(key)}"
            for key, was in before.facts.items()
            if was != after.facts.get(key)
        ]
        return [f"in the report of '{name}', {', '.join(changes)}"] if changes else []

    def _rows(self, old: Evidence, new: Evidence, number: int, table: str | None) -> RowComparison:
        key = (id(old), id(new), number, table or "")
        if key not in self._compared:
            before, after = (side.frames.get((number, table or "")) for side in (old, new))
            self._compared[key] = self._compare(before, after, self._volatile[table or ""])
        return self._compared[key]

    def _compare(self, old: Any, new: Any, ignore: list[str]) -> RowComparison:
        if old is None and new is None:
            return RowComparison(old_rows=0, new_rows=0)
        found = compare_rows(
            new.limit(0) if old is None else old,
            old.limit(0) if new is None else new,
            tolerance=self._tolerance,
            ignore=ignore,
            samples=self._samples,
        )
        if old is None or new is None:
            absent = _WAS_ABSENT if old is None else _IS_ABSENT
            return replace(found, schema_changes=(absent,))
        return found

    def _cause(self, number: int, step: StepOutline) -> str:
        run, last = self._runs[number][0], self._stages[-1][1]
        rows = self._rows(self._old, last, number, step.table if step.writes else None)
        signs = Signs(
            step=step,
            run=run,
            old=_trace(self._old, number, step.name),
            new=_trace(last, number, step.name),
            codes=frozenset(self._codes[run.pipeline, step.name]),
            rows=None if rows.equal else rows,
        )
        outline = self._old.trial.outlines[run.pipeline]
        sources = [(run.pipeline, name) for name in outline.upstream(step.name)[1:]]
        inherited = [self._blamed[key] for key in sources if key in self._blamed]
        inherited += [
            c
            for s in outline.steps
            if (run.pipeline, s.name) in sources
            for c in s.traits
            if c == "L12"
        ]
        inherited.sort(key=lambda code: code != UNEXPLAINED)
        code = next(signs.causes(), next(iter(inherited), UNEXPLAINED))
        if signs.rows or (signs.old and signs.old.error):
            self._blamed[run.pipeline, step.name] = code
        return code

    def _setting(self, code: str, evidence: Evidence) -> str:
        """With the thresholds that the steps would then fall short of."""
        below = {
            f"min_{step.layer}_rate=0": None
            for run in evidence.trial.runs
            for step in self._old.trial.outlines[
                min(run.pipeline, len(self._old.trial.outlines) - 1)
            ].steps
            if (trace := run.steps.get(step.name))
            and ((trace.facts["validation_rate"] or 0) < step.threshold or self._fell_short(step))
        }
        return ", ".join((['on_invalid="keep"'] if code == "L3" else []) + list(below))

    def _fell_short(self, step: StepOutline) -> bool:
        traces = (new.steps.get(step.name) for _, new in self._runs)
        return any(trace and "L2" in trace.codes for trace in traces)

    def _tables(self) -> Iterator[ComparedTable]:
        new = self._stages[0][1]
        made = sorted(key for key in self._old.frames | new.frames if key[0] < len(self._runs))
        for table, number in {table: number for number, table in made}.items():
            rows, volatile = self._rows(self._old, new, number, table), self._volatile[table]
            if volatile and set(volatile) == set(self._runs[number][1].tables.get(table) or ()):
                self._unsteady.append(table)
                continue
            if volatile:
                self._skip(
                    f"The values of the clock or random columns of {table}: {', '.join(volatile)}."
                )
            yield ComparedTable(
                table=table,
                old_rows=rows.old_rows if (number, table) in self._old.frames else None,
                new_rows=rows.new_rows if (number, table) in new.frames else None,
                volatile_columns=tuple(volatile),
            )

    def _error(self, text: str) -> str:
        """An error's text can quote a row, so only its codes are shown unless rows may be."""
        if self._samples:
            return text.splitlines()[0][:500] if text else ""
        return (
            " ".join(dict.fromkeys(re.findall(r"\[[A-Z][A-Z\d_.]+\]", text))) or "(see --show-rows)"
        )

    def _skip(self, what: str) -> None:
        if what not in self.not_checked:
            self.not_checked.append(what)


def _trace(evidence: Evidence, number: int, name: str) -> StepTrace | None:
    runs = evidence.trial.runs
    return runs[number].steps.get(name) if number < len(runs) else None


def _title(run: RunTrace) -> str:
    return run.method if run.method != "run_pipeline" else f"run_pipeline({run.mode})"


def _total(run: RunTrace) -> StepTrace:
    jobs = [step.jobs for step in run.steps.values() if step.jobs is not None]
    return StepTrace(facts={}, error=None, seconds=run.seconds, jobs=sum(jobs) if jobs else None)
