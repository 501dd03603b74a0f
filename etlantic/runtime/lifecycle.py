"""Middleware, and the scopes that lifespans and resources live in."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Any

from etlantic.runtime.awaiting import Awaiter
from etlantic.runtime.workspace import Once
from etlantic.sdk import Provider


def through(
    middleware: Sequence[Callable[[Any, Callable[[], Any]], Any]],
    call: object,
    core: Callable[[], Any],
    awaiter: Awaiter,
) -> Any:
    """Call `core` inside each middleware, the first being outermost."""
    if not middleware:
        return core()
    outer, proceed = middleware[0], partial(through, middleware[1:], call, core, awaiter)
    if not (
        inspect.iscoroutinefunction(outer) or inspect.iscoroutinefunction(type(outer).__call__)
    ):
        return outer(call, proceed)
    import asyncio

    return awaiter.resolve(outer(call, partial(asyncio.to_thread, proceed)))


class Scopes:
    """Context managers, sync or async, that are left in reverse order whatever happens."""

    def __init__(self, awaiter: Awaiter) -> None:
        self._awaiter = awaiter
        self._exits: list[Callable[..., Any]] = []

    def enter(self, given: Any) -> Any:
        """Enter a context manager, or run a generator up to its one `yield`. Anything else is
        the value itself."""
        value = self._awaiter.resolve(given)
        if inspect.isgenerator(value):
            value = contextmanager(partial(_same, value))()
        elif inspect.isasyncgen(value):
            value = asynccontextmanager(partial(_same, value))()
        for enter, exit_ in (("__enter__", "__exit__"), ("__aenter__", "__aexit__")):
            if hasattr(type(value), enter):
                entered = self._awaiter.resolve(getattr(value, enter)())
                self._exits.append(getattr(value, exit_))
                return entered
        return value

    def leave(self, failure: BaseException | None = None) -> Iterator[Exception]:
        """Yields what went wrong. A context manager learns of `failure`, so that it can roll back;
        a generator is simply resumed, so its clean-up runs with or without `finally`."""
        while self._exits:
            exit_ = self._exits.pop()
            plain = failure is None or hasattr(getattr(exit_, "__self__", None), "gen")
            details = (None, None, None) if plain else (type(failure), failure, None)
            try:
                self._awaiter.resolve(exit_(*details))
            except Exception as error:  # noqa: BLE001 - the caller reports it
                yield error


def _same(value: Any) -> Any:
    return value


class Resources(Scopes):
    """Each is acquired on first use and kept to the end of the run: a lazy frame may need its
    connection long after the step has returned."""

    def __init__(self, providers: Mapping[str, Provider], awaiter: Awaiter) -> None:
        super().__init__(awaiter)
        self._values = {
            name: Once(partial(self._acquire, each)) for name, each in providers.items()
        }

    def get(self, name: str) -> Any:
        return self._values[name]()

    def _acquire(self, provider: Provider) -> Any:
        return self.enter(provider())
