"""Call a transform the way SparkForge does."""

from __future__ import annotations

import inspect
from collections.abc import Callable, ItemsView, Iterator, Mapping, ValuesView
from functools import partial
from typing import Any

from sparkforge_compat.steps import Transform

BRONZE, SILVER, GOLD = "bronze", "silver ", "gold "
"""An input's name: `bronze`, or one of the two prefixes and a step's name."""


class _Frames(dict[str, Any]):
    """A dict of frames in which some values are fetched only when asked for.

    A silver step is handed every earlier result. It should neither wait for those that it does not
    use, nor fail with them.
    """

    def __getitem__(self, name: str) -> Any:
        value = super().__getitem__(name)
        return value() if callable(value) else value

    def __iter__(self) -> Iterator[str]:
        # Defining this makes dict(frames) and {**frames} go through __getitem__.
        return super().__iter__()

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401 - this is get()

    def pop(self, name: str, *default: Any) -> Any:
        value = super().pop(name, *default)
        return value() if callable(value) else value

    def items(self) -> ItemsView[str, Any]:  # type: ignore[override]
        return ItemsView(self)

    def values(self) -> ValuesView[Any]:  # type: ignore[override]
        return ValuesView(self)

    def copy(self) -> dict[str, Any]:
        return dict(self)


def wants_prior_golds(transform: Transform) -> bool:
    return "prior_golds" in _parameters(transform)


def with_params(transform: Transform, params: Mapping[str, Any]) -> Transform:
    """They go in a parameter named `params`, else in `**kwargs`, else nowhere."""
    parameters = _parameters(transform)
    keywords = [name for name, each in parameters.items() if each.kind is each.VAR_KEYWORD]
    if "params" in parameters.keys() - keywords:
        return partial(transform, params=params)
    return partial(transform, **params) if keywords else transform


def _parameters(transform: Transform) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(transform).parameters
    except ValueError:
        return {}  # A built-in with no signature names no parameter.


def as_implementation(transform: Transform, spark: Any) -> Callable[..., Any]:
    def call(**inputs: Any) -> Any:
        arguments = [inputs[BRONZE]] if BRONZE in inputs else []
        arguments.append(_named(SILVER, inputs))
        if wants_prior_golds(transform):
            arguments.append(_named(GOLD, inputs))
        return transform(spark, *arguments)

    named = transform if hasattr(transform, "__qualname__") else type(transform)
    call.__module__, call.__qualname__ = named.__module__, named.__qualname__
    return call


def _named(prefix: str, inputs: Mapping[str, Any]) -> dict[str, Any]:
    return _Frames({k.removeprefix(prefix): v for k, v in inputs.items() if k.startswith(prefix)})
