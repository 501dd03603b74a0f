"""The one quality gate: flag each row by each rule, count in one pass, judge."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from etlantic.diagnostics import (
    Code,
    Diagnostic,
    DiagnosticError,
    did_you_mean,
    fault,
    quoted,
    warning,
)
from etlantic.graph import FAILED_RULES, QualityGate, Rule
from etlantic.plan import PlannedGate
from etlantic.results import RunDiagnostic, ValidationResult
from etlantic.runtime.context import RunContext
from etlantic.runtime.measures import measure
from etlantic.runtime.quarantine import quarantine
from etlantic.sdk import Frame
from etlantic.transform import expr
from etlantic.transform.expr import Expr, col

_FIRST_BROKEN = "_etlantic_rule_broken"


@dataclass(frozen=True, slots=True)
class Scope:
    """The rows that a threshold judges, when they are not all the rows counted."""

    rows: int
    invalid: int
    within: Expr = expr.TRUE


class Gate:
    flagged: Frame
    """The input, with the columns that `valid` and `passes` read."""

    def __init__(self, run: RunContext, node: QualityGate, plan: PlannedGate, frame: Frame) -> None:
        self.run = run
        self.node = node
        self.plan = plan
        self._notes: list[RunDiagnostic] = []
        self._input = run.engine.schema(frame)
        contract = node.contract_at("result")
        if contract and (faults := list(contract.mismatches(self._input, f"'{node.input}'"))):
            raise DiagnosticError(*faults)
        absent = self._absent_columns()
        rules = [rule for rule in node.rules if rule.column not in absent]
        if node.input.node in run.absent_sources:
            rules = []  # The stand-in for an absent source has no types to check against.
        self._frame, self._rules, self._in_turn = frame, rules, False
        self._flag(*_flags_of(rules))
        kept = self._input if plan.columns is None else plan.columns
        self.schema = {name: self._input[name] for name in kept if name not in absent}
        if left_out := tuple(name for name in self._input if name not in self.schema):
            run.left_out[node.name] = left_out
            message = f"No rule names {quoted(left_out)}, so the output leaves that out."
            hint = "An empty rule list keeps a column."
            if contract:
                message = (
                    f"{contract.name} does not declare {quoted(left_out)}, so that is left out."
                )
                hint = "Declare it, or set extra='allow' on the contract."
            self._note(warning(Code.COLUMNS_LEFT_OUT, message, hint))
        self.rows = 0
        self.invalid = 0
        self._failures = dict.fromkeys(self._flags, 0)

    @property
    def passed_on(self) -> int:
        return self.rows if self.plan.action.keeps_invalid else self.rows - self.invalid

    @property
    def whole(self) -> Scope:
        return Scope(self.rows, self.invalid)

    def judge(self, work: Callable[[Gate], None]) -> None:
        """Do `work`, which counts this gate. If the engine refuses a value, do it again with each
        rule applied only to the rows that met those before it: `x != 0` may guard `10 / x > 1`."""
        try:
            work(self)
        except Exception as error:
            guarded = len(self._rules) > 1 and not self._in_turn
            if not (guarded and self.run.engine.classify(error).refuses_value):
                raise
            self._in_turn = True
            self._flag(*_flags_in_turn(self._rules))
            work(self)

    def stabilize(self) -> None:
        """Make every later pass agree with the counting pass."""
        self.flagged = self.run.stable(self.flagged)

    def count(self, extras: Sequence[Mapping[str, Expr]] = ()) -> list[dict[str, Any]]:
        """Count the rows. The same pass takes each of `extras`, whose values are returned."""
        totals = {"rows": expr.count(), "invalid": expr.count_if(~self.valid)}
        groups = [totals, self._per_rule(), *extras]
        counted, self._failures, *values = measure(self.run.engine, self.flagged, groups)
        self.rows, self.invalid = counted["rows"], counted["invalid"]
        return values

    def conclude(self, scopes: Sequence[Scope] = ()) -> None:
        """Store the invalid rows if asked to, then judge the counts and report them."""
        if self.plan.quarantine and self.invalid:
            stored = quarantine(
                self.run, self.node, self.invalid_rows(), self.flagged, self._source
            )
            self.run.journal.materialized(self.node.name, stored)
        accepts = self.plan.policy.accepts
        judged = scopes or [self.whole]
        below = next((scope for scope in judged if not accepts(scope.rows, scope.invalid)), None)
        complaint = self._complaint(below) if below else ""
        if below and not self.plan.action.stops:
            self._note(warning(Code.BELOW_THRESHOLD, complaint))
        elif self.invalid and not below:
            fate = "kept" if self.plan.action.keeps_invalid else "not passed on"
            message = f"{self.invalid:,} of {self.rows:,} rows are invalid and were {fate}."
            self._note(warning(Code.ROWS_REJECTED, f"{message} {_describe(self._failures)}"))
        result = ValidationResult(
            evaluated_records=self.rows,
            valid_records=self.rows - self.invalid,
            invalid_records=self.invalid,
            pass_rate=(self.rows - self.invalid) / self.rows if self.rows else 1.0,
            passed=below is None,
            rule_failures=self._failures,
            valid_artifact=self.run.provide(self.node.result, self.output),
            invalid_artifact=self.run.provide(self.node.invalid, self.invalid_rows),
            diagnostics=tuple(self._notes),
        )
        self.run.journal.validated(self.node.name, result)
        if below and self.plan.action.stops:
            raise fault(Code.BELOW_THRESHOLD, complaint, self.plan.policy.hint)

    def output(self) -> Frame:
        engine = self.run.engine
        return engine.select(engine.filter(self.flagged, self.passes), list(self.schema))

    def invalid_rows(self) -> Frame:
        """With every input column, and the names of the rules that each row broke."""
        engine = self.run.engine
        broken = (expr.lit(name).only_if(~flag) for name, flag in self._flags.items())
        rejected = engine.filter(self.flagged, ~self.valid)
        named = engine.with_columns(rejected, {FAILED_RULES: expr.join_text("; ", broken)})
        return engine.select(named, list({**self._input, FAILED_RULES: "string"}))

    def asserting(self) -> tuple[Frame, Callable[[Exception], bool]] | None:
        """The output as a frame that cannot be written unless every row is valid."""
        engine = self.run.engine
        guarded = engine.asserting(self.flagged, self.valid, next(iter(self.schema)))
        return guarded and (engine.select(guarded[0], list(self.schema)), guarded[1])

    def _flag(self, flags: Sequence[Expr], added: Mapping[str, Expr]) -> None:
        self._flags = {rule.name: flag for rule, flag in zip(self._rules, flags, strict=True)}
        self._source = self.flagged = self.run.engine.with_columns(self._frame, added)
        self.valid = expr.all_of(flags)
        self.passes = expr.TRUE if self.plan.action.keeps_invalid else self.valid

    def _absent_columns(self) -> list[str]:
        named = (rule.column for rule in self.node.rules if rule.column is not None)
        expected = list(dict.fromkeys((*self.node.columns, *named)))
        absent = [name for name in expected if name not in self._input]
        if not absent:
            return absent
        hint = did_you_mean(absent[0], self._input)
        lacks = f"The data has no column {quoted(absent)}"
        if not self.node.skip_absent or absent == expected:
            raise fault(Code.MISSING_COLUMN, f"{lacks}. It has {quoted(self._input)}.", hint)
        self._note(warning(Code.RULE_SKIPPED, f"{lacks}, so those rules are skipped.", hint))
        return absent

    def _per_rule(self) -> dict[str, Expr]:
        return {name: expr.count_if(_negated(flag)) for name, flag in self._flags.items()}

    def _complaint(self, scope: Scope) -> str:
        failures, rows = self._failures, "rows"
        if scope.within is not expr.TRUE:
            engine, rows = self.run.engine, "new rows"
            (failures,) = measure(
                engine, engine.filter(self.flagged, scope.within), [self._per_rule()]
            )
        valid = scope.rows - scope.invalid
        needed = self.plan.policy.min_pass_rate * 100
        return (
            f"{valid:,} of {scope.rows:,} {rows} are valid ({valid / scope.rows * 100:.6g}%), "
            f"below the threshold of {needed:.6g}%. {_describe(failures)}"
        )

    def _note(self, found: Diagnostic) -> None:
        self._notes.append(self.run.journal.note(self.node.name, found))


def _flags_of(rules: Sequence[Rule]) -> tuple[list[Expr], dict[str, Expr]]:
    """Whether a row meets each rule, and the columns to add for that.

    A wide contract has a null check for each column. Those stand for themselves, which spares
    the engine planning as many columns again.
    """
    flags, added = [], {}
    for index, check in enumerate(rule.check for rule in rules):
        if [part.op for part in check.walk()] == ["not", "is_null", "col"]:
            flags.append(check)
        else:
            added[name := f"_etlantic_rule_{index}"] = check.is_true()
            flags.append(col(name))
    return flags, added


def _flags_in_turn(rules: Sequence[Rule]) -> tuple[list[Expr], dict[str, Expr]]:
    """As `_flags_of`, but a row breaks only the first rule that it does not meet."""
    broken = (expr.lit(index).only_if(~rule.check.is_true()) for index, rule in enumerate(rules))
    first = Expr("coalesce", (*broken, expr.lit(-1)))
    flags = [col(_FIRST_BROKEN).not_equals(index) for index in range(len(rules))]
    return flags, {_FIRST_BROKEN: first}


def _negated(flag: Expr) -> Expr:
    return flag.args[0] if flag.op == "not" else ~flag


def _describe(failures: Mapping[str, int]) -> str:
    broken = sorted(((rows, name) for name, rows in failures.items() if rows), reverse=True)
    return "Rows per broken rule: " + "; ".join(f"{name}: {rows:,}" for rows, name in broken) + "."
