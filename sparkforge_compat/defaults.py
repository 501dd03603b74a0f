"""Builder keywords that a team sets once, in the notebook that the others `%run`."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from etlantic.sdk import did_you_mean
from sparkforge_compat.config import check_on_invalid
from sparkforge_compat.extras import Extras, SilverKeywords

F = TypeVar("F", bound=Callable[..., None])

_DEFAULTS: dict[str, Any] = {}


def set_defaults(**keywords: Any) -> None:
    """Keywords for every `PipelineBuilder` made from now on, in place of any set before."""
    from sparkforge_compat.builder import PipelineBuilder  # It imports this module.

    known = inspect.signature(PipelineBuilder).parameters
    if unknown := sorted(keywords.keys() - known.keys()):
        hint = did_you_mean(unknown[0], known) or f"It takes {', '.join(known)}."
        raise TypeError(f"PipelineBuilder has no keyword '{unknown[0]}'. {hint}")
    check_on_invalid(keywords.get("on_invalid"))
    Extras.of({name: keywords.get(name) for name in SilverKeywords.__annotations__})
    _DEFAULTS.clear()
    _DEFAULTS.update(keywords)


def with_defaults(constructor: F) -> F:
    @wraps(constructor)
    def construct(*args: Any, **given: Any) -> None:
        constructor(*args, **_DEFAULTS | given)

    return cast(F, construct)
