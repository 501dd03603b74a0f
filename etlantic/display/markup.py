"""Small pieces of HTML. They load nothing and run no script, so any notebook shows them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from html import escape

from etlantic.diagnostics import Diagnostic, Severity
from etlantic.display.tones import Tone

FONT = "system-ui,-apple-system,'Segoe UI',Helvetica,Arial,sans-serif"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SEVERITIES = {Severity.ERROR: Tone.BAD, Severity.WARNING: Tone.WARNING, Severity.INFO: Tone.DATA}
_STYLE = f"""
.etlantic{{font:14px/1.45 {FONT};color:#1f2328;background:#fff;padding:12px 16px;border-radius:8px}}
.etlantic h1{{font-size:24px}} .etlantic h2{{font-size:19px;margin:28px 0 8px}}
.etlantic h3{{font-size:16px;margin:14px 0 4px}} .etlantic p{{margin:4px 0 10px}}
.etlantic table{{border-collapse:collapse;margin:10px 0;font-size:13px;table-layout:auto}}
.etlantic tr{{background:none!important;color:inherit!important}}
.etlantic th,.etlantic td{{text-align:left;vertical-align:top;padding:5px 14px 5px 0;
border-bottom:1px solid #d8dee4;overflow-wrap:break-word;max-width:60em}}
.etlantic th{{color:#57606a;font-weight:600}} .etlantic a{{color:#0758b8}}
.etlantic pre{{background:#f6f8fa;padding:10px;border-radius:6px;overflow:auto}}
"""


class Html(str):
    """Text that is markup already."""

    def _repr_html_(self) -> str:
        return str(self)


def text(value: object) -> str:
    if isinstance(value, Html):
        return value
    return escape(_NOT_IN_XML.sub("\ufffd", "" if value is None else str(value)))


def tag(name: str, /, *children: object, **attributes: object) -> Html:
    """An element. Write `class_` for `class`, and an underscore for a hyphen."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{text(str(value))}"'
        for key, value in attributes.items()
    )
    return Html(f"<{name}{pairs}>{''.join(map(text, children))}</{name}>")


def lines(items: Iterable[object]) -> Html:
    return Html("<br>".join(map(text, items)))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    """Nothing at all if there are no rows."""
    body = [tag("tr", *(tag("td", cell) for cell in row)) for row in rows]
    head = tag("thead", tag("tr", *(tag("th", heading) for heading in headings)))
    return tag("table", head, tag("tbody", *body)) if body else Html()


def badge(label: object, tone: Tone) -> Html:
    fill, line = tone.value
    shape = "border-radius:10px;padding:1px 8px;font-size:12px;font-weight:600;white-space:nowrap"
    return tag("span", label, style=f"background:{fill};color:{line};{shape}")


def findings(diagnostics: Iterable[Diagnostic]) -> Html:
    rows = (
        (
            badge(found.code, _SEVERITIES[found.severity]),
            found.node,
            lines(filter(None, [found.message, found.hint and tag("em", found.hint)])),
            found.location,
        )
        for found in diagnostics
    )
    return table(["Code", "Node", "Finding", "Where"], rows)


def panel(*children: object) -> Html:
    """A fragment with its styles. Its classes keep notebooks from reading `$...$` as a formula."""
    classes = "etlantic tex2jax_ignore mathjax_ignore"
    return tag("div", tag("style", Html(_STYLE)), *children, class_=classes)


def page(title: str, *children: object) -> Html:
    """A whole document."""
    policy = "default-src 'none'; style-src 'unsafe-inline'"
    head = Html(
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
    )
    body = tag("body", panel(tag("h1", title), *children), style="max-width:1200px;margin:auto")
    document = tag("html", tag("head", head, tag("title", title)), body, lang="en")
    return Html(f"<!doctype html>\n{document}\n")
