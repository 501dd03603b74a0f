"""The part of Databricks' `dbutils` that makes sense off Databricks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, NoReturn

from etlantic.sdk import Code, did_you_mean, fault


class NotebookExit(BaseException):
    """Ends a notebook early and well. Like `SystemExit`, it passes `except Exception`."""


class Widgets:
    """A parameter wins over a widget's default, as a job's parameters do."""

    def __init__(self, params: Mapping[str, str]) -> None:
        self.values = dict(params)
        self._given = dict(params)
        self._read: set[str] = set()

    def text(self, name: str, defaultValue: str = "", label: str | None = None) -> None:
        self.values.setdefault(name, defaultValue)

    def dropdown(
        self, name: str, defaultValue: str, choices: list[str], label: str | None = None
    ) -> None:
        self.text(name, defaultValue)

    combobox = multiselect = dropdown

    def get(self, name: str) -> str:
        if name not in self.values:
            hint = did_you_mean(name, self.values) or f"Pass --param {name}=VALUE."
            raise fault(Code.MISSING_PARAMETER, f"The widget '{name}' has no value.", hint)
        self._read.add(name)
        return self.values[name]

    def getArgument(self, name: str, defaultValue: str | None = None) -> str:
        return self.get(name) if name in self.values or defaultValue is None else defaultValue

    def getAll(self) -> dict[str, str]:
        return {name: self.get(name) for name in self.values}

    def remove(self, name: str) -> None:
        if name not in self._given:
            self.values.pop(name, None)

    def removeAll(self) -> None:
        self.values = dict(self._given)

    @property
    def unread(self) -> list[str]:
        """Parameters that nothing asked for, which are often misspelt."""
        return [name for name in self._given if name not in self._read]


class _TaskValues:
    """A task runs alone here, so another task's value is the parameter `TASK.KEY`."""

    def __init__(self, widgets: Widgets) -> None:
        self._widgets = widgets
        self.values: dict[str, Any] = {}

    def set(self, key: str, value: Any) -> None:
        self.values[key] = value

    def get(self, taskKey: str, key: str, default: Any = None, debugValue: Any = None) -> Any:
        name, fallback = f"{taskKey}.{key}", default if debugValue is None else debugValue
        if name in self._widgets.values or fallback is None:
            return self._widgets.get(name)
        return fallback


class _Utilities(SimpleNamespace):
    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise fault(Code.NOT_AVAILABLE_HERE, f"{self._name}.{name} exists only on Databricks.")


def make_dbutils(widgets: Widgets, run: Callable[[str, Mapping[str, str]], str | None]) -> Any:
    """`run` runs another notebook with these parameters, and gives its exit value."""

    def run_notebook(
        path: str, timeout_seconds: int = 0, arguments: Mapping[str, Any] | None = None
    ) -> str | None:
        return run(path, {name: str(value) for name, value in (arguments or {}).items()})

    def exit_notebook(value: object = "") -> NoReturn:
        raise NotebookExit(str(value))

    return _Utilities(
        _name="dbutils",
        widgets=widgets,
        notebook=_Utilities(_name="dbutils.notebook", run=run_notebook, exit=exit_notebook),
        jobs=_Utilities(_name="dbutils.jobs", taskValues=_TaskValues(widgets)),
        library=_Utilities(_name="dbutils.library", restartPython=lambda: None),
    )
