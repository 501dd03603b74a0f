"""Damaged copies of our own samples. FUZZ_EXAMPLES=20000 makes a long run of the quick tests."""

import copy
import os
from contextlib import suppress

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from etlantic import DiagnosticError

ODD = [
    *(None, True, False, 0, -1, 1.5, 2**70, 1e308, float("nan"), float("inf")),
    *("", " ", "x", "a.b", "\0", "\ud800", "é" * 300, "(", "[", "a{99999999999}", "../x", "__x__"),
    *("decimal(99,99)", "array<", "struct<>", "2024-13-01"),
    *([], [[]], [None], [1], ["x"], [{}], {}, {"x": 1}, {"": None}),
]
SCRAPS = [*(bytes([byte]) for byte in b"\"'\\{}[]:,&*!#%-?|> \t\r\n\0\xff0"), b"!!int ", b"<<: "]


def fuzzed(examples):
    """The test takes `random`, which is seeded."""
    count = int(os.environ.get("FUZZ_EXAMPLES", examples))
    quiet = list(HealthCheck)
    seeded = settings(
        derandomize=True, deadline=None, max_examples=count, suppress_health_check=quiet
    )
    return lambda test: seeded(given(random=st.randoms(use_true_random=True))(test))


def coded(read, *arguments):
    """The result, or None for a coded error. Any other error fails the test."""
    with suppress(DiagnosticError):
        return read(*arguments)
    return None


def mutated(document, random):
    """With a few values dropped, swapped for odd ones, or copied from elsewhere in it."""
    document = copy.deepcopy(document)
    for _ in range(random.choice((1, 1, 2, 3))):
        if not (places := list(_places(document))):
            break
        (holder, key), (other, name) = random.choice(places), random.choice(places)
        match random.randrange(6):
            case 0:
                del holder[key]
            case 1 if isinstance(holder, dict):
                holder[str(name)] = copy.deepcopy(other[name])
            case 1 | 2:
                holder[key] = copy.deepcopy(other[name])
            case _:
                holder[key] = copy.deepcopy(random.choice(ODD))
    return document


def garbled(content, random, scraps=SCRAPS):
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(content) + 1)
        skipped = random.choice((0, 0, 0, 1, 1, 9, len(content)))
        content = content[:at] + random.choice(scraps) + content[at + skipped :]
    return content


def _places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from _places(value[key])
