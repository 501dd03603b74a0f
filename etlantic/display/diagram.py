"""Draw a graph as SVG."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from etlantic.display.layout import Layout, Slot, lay_out
from etlantic.display.markup import FONT, Html, tag
from etlantic.display.tones import Tone

_GAP, _MARGIN, _PADDING, _LINE, _LETTER, _MOST_LETTERS = 44, 6, 11, 16, 8.1, 30
_EDGE = "#8c959f"
_WORST_FIRST = (Tone.BAD, Tone.WARNING)


@dataclass(frozen=True)
class Box:
    name: str
    inputs: Sequence[str] = ()
    """The boxes with an arrow to this one. Names that are not drawn are ignored."""
    notes: Sequence[str] = ()
    """Short lines under the name."""
    tone: Tone = Tone.PLAIN
    part_of: str | None = None


def folded(boxes: Iterable[Box]) -> list[Box]:
    """Each box that is part of another merged into it, with its notes and any trouble."""
    given = {box.name: box for box in boxes}
    owner = {name: box.part_of if box.part_of in given else name for name, box in given.items()}
    merged = {name: replace(box, inputs=()) for name, box in given.items() if owner[name] == name}
    for box in given.values():
        whole = merged[name := owner[box.name] or box.name]
        inputs = (owner.get(source) or source for source in box.inputs)
        merged[name] = replace(
            whole,
            inputs=(*whole.inputs, *(source for source in inputs if source != name)),
            notes=whole.notes if box.name == name else (*whole.notes, *box.notes),
            tone=next((one for one in _WORST_FIRST if one in (box.tone, whole.tone)), whole.tone),
        )
    return list(merged.values())


def draw(boxes: Iterable[Box], title: str = "Pipeline graph") -> Html:
    """A graph without cycles, left to right. It shrinks a little to fit, and then scrolls."""
    by_name = {box.name: box for box in boxes}
    inputs = {
        name: [source for source in dict.fromkeys(box.inputs) if source in by_name]
        for name, box in by_name.items()
    }
    tallest = max(map(_height, by_name.values()), default=0)
    canvas = _Canvas(by_name, lay_out(inputs, tallest + 18, 14))
    width, height = canvas.width, round(canvas.layout.height) + 2 * _MARGIN
    svg = tag(
        "svg",
        *map(canvas.edge, canvas.layout.routes),
        *map(canvas.box, by_name.values()),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width} {height}",
        width=width,
        role="img",
        aria_label=title,
        font_family=FONT,
        style=f"max-width:100%;min-width:{width * 0.7:.0f}px;height:auto",
    )
    return tag("div", svg, style="overflow:auto;max-height:720px;margin:8px 0")


class _Canvas:
    def __init__(self, boxes: Mapping[str, Box], layout: Layout) -> None:
        self.layout = layout
        letters: dict[int, float] = defaultdict(lambda: 8)
        for name, box in boxes.items():
            widths = [_letters(_cut(name)), *(_letters(_cut(note)) * 0.82 for note in box.notes)]
            letters[layout.column[name]] = max(letters[layout.column[name]], *widths)
        columns = range(max(letters, default=0) + 1)
        self._widths = [round(letters[at] * _LETTER) + 2 * _PADDING for at in columns]
        self._lefts = list(accumulate((each + _GAP for each in self._widths), initial=_MARGIN))
        self.width = self._lefts[-1] - _GAP + _MARGIN

    def box(self, box: Box) -> Html:
        left, right, middle = self._place((box.name, self.layout.column[box.name]))
        top, (fill, line) = middle - _height(box) // 2, box.tone.value
        dashes = "4 3" if box.tone is Tone.MUTED else "none"
        frame = {"x": left, "y": top, "width": right - left, "height": _height(box), "rx": 7}
        x, y = left + _PADDING, top + 21
        return tag(
            "g",
            tag("title", "\n".join([box.name, *box.notes])),
            tag("rect", **frame, fill=fill, stroke=line, stroke_dasharray=dashes),
            tag("text", _cut(box.name), x=x, y=y, font_size=13, font_weight=600, fill="#1f2328"),
            *(
                tag("text", _cut(note), x=x, y=y + _LINE * row, font_size=11, fill=line)
                for row, note in enumerate(box.notes, start=1)
            ),
        )

    def edge(self, route: Sequence[Slot]) -> Html:
        _, x, y = self._place(route[0])
        path = f"M{x} {y}"
        for slot in route[1:]:
            left, right, to = self._place(slot)
            half = (x + left) // 2 - 3
            x = left - 6 if slot is route[-1] else right
            path, y = f"{path}C{half} {y} {half} {to} {left - 6} {to}H{x}", to
        line = tag("path", d=path, fill="none", stroke=_EDGE, stroke_width=1.4)
        return Html(line + tag("path", d=f"M{x - 1} {y - 4}l7 4l-7 4z", fill=_EDGE))

    def _place(self, slot: Slot) -> tuple[int, int, int]:
        left = self._lefts[slot[1]]
        return left, left + self._widths[slot[1]], round(self.layout.middle[slot]) + _MARGIN


def _height(box: Box) -> int:
    return 32 + _LINE * len(box.notes)


def _cut(label: str) -> str:
    """Without its middle, if long: names and paths tend to differ at the end."""
    half = _MOST_LETTERS // 2
    return label if len(label) <= _MOST_LETTERS else f"{label[: half - 1]}…{label[-half:]}"


def _letters(label: str) -> float:
    """An estimate of the width, in average letters."""
    return sum(
        1.8 if unicodedata.east_asian_width(each) in "WF" else 1.35 if _is_wide(each) else 1
        for each in label
    )


def _is_wide(letter: str) -> bool:
    return letter.isupper() or letter in "mw…@%"
