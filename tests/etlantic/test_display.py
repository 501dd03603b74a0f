import itertools
import re
from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st

from etlantic.display import Box, Tone, draw, folded, table

SVG = "{http://www.w3.org/2000/svg}"


def boxes_in(markup):
    groups = ElementTree.fromstring(markup).iter(f"{SVG}g")
    return {
        group.find(f"{SVG}title").text: [
            int(group.find(f"{SVG}rect").get(key)) for key in ("x", "y", "width", "height")
        ]
        for group in groups
    }


@st.composite
def graphs(draw_):
    size = draw_(st.integers(1, 25))
    earlier = [st.sets(st.integers(0, at - 1), max_size=3) for at in range(1, size)]
    return [set(), *map(draw_, earlier)]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(graphs())
def test_boxes_never_overlap_and_edges_run_rightwards(inputs):
    markup = draw(Box(f"n{at}", [f"n{i}" for i in each]) for at, each in enumerate(inputs))
    placed = boxes_in(markup)
    width, height = map(int, re.search(r'viewBox="0 0 (\d+) (\d+)"', markup).groups())
    assert all(0 <= x <= width - w and 0 <= y <= height - h for x, y, w, h in placed.values())
    for (x, y, w, h), (x2, y2, w2, h2) in itertools.combinations(placed.values(), 2):
        assert x + w < x2 or x2 + w2 < x or y + h < y2 or y2 + h2 < y
    for at, each in enumerate(inputs):
        assert all(placed[f"n{source}"][0] < placed[f"n{at}"][0] for source in each)


def test_names_stay_text():
    name = "</text><script>alert(\"x\")</script> & 'more'"
    assert list(boxes_in(draw([Box(name)], title=name))) == [name]
    assert ElementTree.fromstring(table([name], [[name]])).find(".//td").text == name


def test_a_control_character_leaves_the_svg_well_formed():
    assert list(boxes_in(draw([Box("a\x00b")]))) == ["a\ufffdb"]


def test_a_long_chain_needs_no_recursion():
    chain = [Box(str(at), [str(at - 1), "0"] if at else []) for at in range(2000)]
    assert len(boxes_in(draw(chain))) == 2000


def test_an_adjunct_is_drawn_inside_its_owner():
    source, step = folded(
        [
            Box("raw", notes=["source"], tone=Tone.GOOD),
            Box("raw:result", ["raw"], ["1 of 2 valid"], Tone.BAD, part_of="raw"),
            Box("clean", ["raw:result"]),
        ]
    )
    assert (source.notes, source.tone) == (("source", "1 of 2 valid"), Tone.BAD)
    assert step.inputs == ("raw",)
