"""The colours of boxes and badges."""

from enum import Enum


class Tone(Enum):
    """A fill, and a line colour that is dark enough for text on it."""

    PLAIN = ("#f6f8fa", "#57606a")
    DATA = ("#ddf4ff", "#0758b8")
    CHECK = ("#fbefff", "#7a3fd0")
    GOOD = ("#dafbe1", "#116329")
    WARNING = ("#fff8c5", "#7d4e00")
    BAD = ("#ffebe9", "#b3202a")
    MUTED = ("#ffffff", "#6e7781")
