"""The sign-off page. It loads nothing and runs no script."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from etlantic import display
from migration.reports import wording
from migration.review.model import Difference, Review, SignOff, Verdict
from migration.trials.model import Outline

Tone, tag = display.Tone, display.tag

_TONES = {
    Verdict.SAME: Tone.GOOD,
    Verdict.ACCEPTED: Tone.GOOD,
    Verdict.PLANNED: Tone.DATA,
    Verdict.HELPER: Tone.MUTED,
    Verdict.NO_PIPELINE: Tone.WARNING,
}
_ROLLBACK = """\
sparkforge history                  # find the run's id
sparkforge undo RUN_ID --dry-run    # list the tables and the RESTORE statements
sparkforge undo RUN_ID              # return each table, and its state, to the version before"""


def page(signoff: SignOff) -> str:
    title = "Migration sign-off" if signoff.command == "parity" else "Migration plan"
    return display.page(title, *_body(signoff))


def panel(signoff: SignOff) -> str:
    return display.panel(*_body(signoff))


def _body(signoff: SignOff) -> Iterator[object]:
    outcome = ("Passed", Tone.GOOD) if signoff.passed else ("Not passed", Tone.BAD)
    made = f" Made {signoff.made_at:%Y-%m-%d %H:%M} UTC."
    yield tag("p", display.badge(*outcome), " ", wording.headline(signoff), made)
    if len(signoff.reviews) > 1:
        yield display.table(["Script", "Verdict", "Tables", "Differences"], _index(signoff))
    unused = (f"No difference matches the accepted {e}." for e in signoff.unused_acceptances)
    yield from _section("Stale acceptances", _bullets(unused))
    for number, review in enumerate(signoff.reviews):
        yield tag("section", *_review(review), id=f"script-{number}")
    yield tag("h2", "How to roll back")
    yield tag("p", "Undo a run, as long as nobody has written to its tables since:")
    yield tag("pre", _ROLLBACK)
    yield tag(
        "p",
        "To go back to SparkForge, install it again and remove any call of ",
        tag("code", "sparkforge_compat.install()"),
        ". It reads and extends the same tables, so they need no change.",
    )


def _index(signoff: SignOff) -> Iterator[list[object]]:
    for number, review in enumerate(signoff.reviews):
        link = tag("a", review.script, href=f"#script-{number}")
        yield [link, _verdict(review), len(review.tables), len(review.differences)]


def _verdict(review: Review) -> object:
    return display.badge(review.verdict, _TONES.get(review.verdict, Tone.BAD))


def _review(review: Review) -> Iterator[object]:
    yield tag("h2", review.script, " ", _verdict(review))
    if review.verdict is Verdict.HELPER:
        yield tag("p", "Another script imports or runs it.")
        return
    if review.message:
        yield tag("pre", review.message)
    yield from _section("Tables", display.table(wording.TABLE_HEADINGS, wording.table_rows(review)))
    headings = ["Code", "Where", "Rows", "What differs", "Decision"]
    yield from _section("Differences", display.table(headings, map(_row, review.differences)))
    for title, outlines in (("SparkForge", review.old), ("ETLantic", review.new)):
        for outline in outlines:
            yield from _section(f"Graph under {title}", _graph(outline, review, title))
    for outline, plan in zip(review.new, review.plans, strict=False):
        steps = display.table(wording.STEP_HEADINGS, wording.step_rows(outline))
        yield from _section("Plan", steps, tag("pre", plan))
    timings = display.table(wording.TIMING_HEADINGS, wording.timing_rows(review))
    yield from _section("Time and Spark jobs", timings)
    yield from _section("The script's own writes", _bullets(review.own_writes))
    yield from _section("Not checked", _bullets(review.not_checked))
    yield from _section(
        "Versions, inputs and code", display.table(["What", "Which"], _facts(review))
    )


def _row(found: Difference) -> list[object]:
    samples = [tag("code", text) for text in found.samples]
    remedy = wording.remedy(found)
    told = [tag("strong", found.cause), *found.details, *samples, remedy and tag("em", remedy)]
    decision = display.badge(*("accepted", Tone.GOOD) if found.accepted else ("open", Tone.BAD))
    return [
        display.badge(found.code, Tone.WARNING if found.code.startswith("L") else Tone.BAD),
        wording.subject(found),
        f"{found.rows:,}",
        display.lines(filter(None, told)),
        display.lines(filter(None, [decision, found.accepted])),
    ]


def _graph(outline: Outline, review: Review, library: str) -> object:
    marked = {found.step for found in review.differences} if library == "ETLantic" else set()
    enforced = "enforced" if library == "ETLantic" else "not enforced"
    boxes = (
        display.Box(
            step.name,
            step.inputs,
            [*filter(None, [step.table]), f"{step.layer}, {step.threshold:g}% {enforced}"],
            Tone.WARNING if step.name in marked else Tone.DATA if step.table else Tone.PLAIN,
        )
        for step in outline.steps
    )
    return display.draw(boxes, f"{outline.schema} under {library}")


def _facts(review: Review) -> Iterator[tuple[object, object]]:
    for side, versions in review.versions.items():
        yield f"{side.capitalize()} side", ", ".join(f"{n} {v}" for n, v in versions.items())
    for table, version in review.pins.items():
        yield table, "not pinned" if version is None else f"read at version {version}"
    for file, digest in review.code_hashes.items():
        yield file, tag("code", f"SHA-256 {digest}")


def _section(title: str, *content: object) -> Iterator[object]:
    if any(content):
        yield from (tag("h3", title), *content)


def _bullets(items: Iterable[str]) -> object:
    listed = [tag("li", item) for item in items]
    return tag("ul", *listed) if listed else None
