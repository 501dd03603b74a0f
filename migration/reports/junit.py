"""A sign-off as JUnit XML: a suite for each script, and a case for the script and each table."""

from __future__ import annotations

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from migration.reports import wording
from migration.review.model import Difference, Review, SignOff, Verdict

_STOPPED = (Verdict.RAISED, Verdict.REFUSED, Verdict.INCOMPLETE, Verdict.NOTHING_COMPARED)


def junit(signoff: SignOff) -> str:
    root = Element("testsuites", name=f"sparkforge {signoff.command}")
    for review in signoff.reviews:
        _suite(SubElement(root, "testsuite", name=review.script), review, signoff.passed)
    for group in (root, *root):
        for key, name in {"tests": "testcase", "failures": "failure", "errors": "error"}.items():
            group.set(key, str(len(list(group.iter(name)))))
        group.set("skipped", str(len(list(group.iter("skipped")))))
    indent(root)
    text = tostring(root, encoding="unicode", xml_declaration=True)
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f]", "\ufffd", text) + "\n"


def _suite(suite: Element, review: Review, passed: bool) -> None:
    tables = [each.table for each in review.tables]
    whole = _case(suite, review, "script", [d for d in review.differences if d.table not in tables])
    if review.verdict in _STOPPED or (review.verdict is Verdict.NO_PIPELINE and not passed):
        SubElement(whole, "error", message=review.verdict).text = review.message
    elif review.verdict in (Verdict.NO_PIPELINE, Verdict.HELPER):
        SubElement(whole, "skipped", message=review.verdict)
    for table in tables:
        _case(suite, review, table, [d for d in review.differences if d.table == table])


def _case(suite: Element, review: Review, name: str, found: Sequence[Difference]) -> Element:
    case = SubElement(suite, "testcase", classname=review.script, name=name)
    if waiting := [each for each in found if not each.accepted]:
        message = "; ".join(f"{d.code}, {wording.counted(d.rows, 'row')}" for d in waiting)
        lines = (line for d in waiting for line in (d.cause, *d.details, wording.remedy(d)))
        SubElement(case, "failure", message=message).text = "\n".join(filter(None, lines))
    if accepted := [f"{each.code} accepted: {each.accepted}" for each in found if each.accepted]:
        SubElement(case, "system-out").text = "\n".join(accepted)
    return case
