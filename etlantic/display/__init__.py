"""Self-contained HTML and SVG. Whatever is not marked as `Html` is escaped."""

from etlantic.display.diagram import Box, draw, folded
from etlantic.display.markup import Html, badge, findings, lines, page, panel, table, tag
from etlantic.display.tones import Tone

__all__ = [
    "Box",
    "Html",
    "Tone",
    "badge",
    "draw",
    "findings",
    "folded",
    "lines",
    "page",
    "panel",
    "table",
    "tag",
]
