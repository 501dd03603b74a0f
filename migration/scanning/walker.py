"""Follow constants through a syntax tree without running it. Calls are left to a subclass."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from migration.scanning.model import Place
from migration.scanning.values import (
    Builder,
    Function,
    Runner,
    Scope,
    Unknown,
    Vague,
    joined,
    tables_in,
)

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_MOST_CALLS = 5000
_LONGEST_TEXT = 100_000


class Walker(ABC):
    def __init__(self, place: Place) -> None:
        self.place = place
        self.scope: Scope = ChainMap()
        self.loops = 0
        self._uncalled: dict[ast.AST, Function] = {}
        self._stack: list[ast.AST] = []
        self._returned: list[object] = []
        self._calls = 0

    @abstractmethod
    def called(
        self, receiver: object, name: str, args: list[object], keywords: dict[str, object]
    ) -> object:
        """The value of a call to a function that is not defined here. `**` marks unknown ones."""

    @abstractmethod
    def imported(self, module: str, name: str | None) -> object: ...

    @abstractmethod
    def gave_up(self, reason: str) -> None: ...

    def run(self, statements: Iterable[ast.AST]) -> None:
        for statement in statements:
            self._statement(statement)

    def finish(self) -> None:
        """Read the functions that nothing called. The last defined tends to call the others."""
        while self._uncalled:
            self.apply(self._uncalled.popitem()[1], [], {})

    def apply(self, function: Function, args: list[object], keywords: dict[str, object]) -> object:
        node = function.node
        self._uncalled.pop(node, None)
        self._calls += 1
        if self._calls == _MOST_CALLS:
            self.gave_up(f"it makes more than {_MOST_CALLS:,} calls to its own functions")
        if node in self._stack or self._calls >= _MOST_CALLS:
            return Unknown()
        outer = self.scope, self.place, self._returned
        self.scope, self.place, self._returned = function.scope.new_child(), function.place, []
        self._stack.append(node)
        self._bind(node.args, args, keywords)
        if isinstance(node, ast.Lambda):
            self._returned.append(self.value(node.body))
        else:
            self.run(node.body)
        result = _either(self._returned)
        self._stack.pop()
        self.scope, self.place, self._returned = outer
        return result

    def _bind(self, spec: ast.arguments, args: list[object], keywords: dict[str, object]) -> None:
        positional = [each.arg for each in (*spec.posonlyargs, *spec.args)]
        named = [each.arg for each in spec.kwonlyargs]
        defaults = [*zip(reversed(positional), reversed(spec.defaults), strict=False)]
        defaults += [(n, d) for n, d in zip(named, spec.kw_defaults, strict=True) if d]
        rest = [each.arg for each in (spec.vararg, spec.kwarg) if each]
        bound: dict[str, object] = {n: Unknown(path=n) for n in (*positional, *named, *rest)}
        bound |= {name: self.value(default) for name, default in defaults}
        given = dict(zip(positional, args, strict=False)) | keywords
        self.scope.update(bound | {name: given[name] for name in given if name in bound})

    def _statement(self, node: ast.AST) -> None:
        match node:
            case ast.expr():
                self.value(node)
            case ast.Assign(targets, value):
                assigned = self.value(value)
                for target in targets:
                    self._assign(target, assigned)
            case ast.AnnAssign(target, _, value) if value:
                self._assign(target, self.value(value))
            case ast.AugAssign(target, _, value):
                self._assign(target, Unknown(tables_in([self.value(value)])))
            case ast.Return(value) if value:
                self._returned.append(self.value(value))
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                self.scope[name] = self._uncalled[node] = Function(node, self.scope, self.place)
            case ast.Import(names):
                self._at(node)
                for alias in names:
                    self.imported(alias.name, None)
                    self.scope[alias.asname or alias.name] = Unknown(path=alias.name)
            case ast.ImportFrom(module, names):
                self._at(node)
                for alias in names:
                    self.scope[alias.asname or alias.name] = self.imported(module or "", alias.name)
            case ast.If(test, body, orelse):
                self.value(test)
                self._branches(body, orelse)
            case ast.Try(body, handlers, orelse, finalbody):
                self._branches([*body, *orelse], *(handler.body for handler in handlers))
                self.run(finalbody)
            case ast.For() | ast.AsyncFor() | ast.While():
                with self._loop(node):
                    self.run(ast.iter_child_nodes(node))
            case _:
                self.run(ast.iter_child_nodes(node))

    def _branches(self, *bodies: list[ast.stmt]) -> None:
        local = self.scope.maps[0]
        before, outcomes = dict(local), []
        for body in bodies:
            self.run(body)
            outcomes.append(dict(local))
            local.clear()
            local.update(before)
        for name in {name for outcome in outcomes for name in outcome}:
            local[name] = _either([each[name] for each in outcomes if name in each], name)

    @contextmanager
    def _loop(self, node: ast.AST) -> Iterator[None]:
        for part in getattr(node, "generators", [node]):
            if not isinstance(part, ast.While):
                self._assign(part.target, Unknown())
        self.loops += 1
        yield
        self.loops -= 1

    def _assign(self, target: ast.expr, value: object) -> None:
        match target:
            case ast.Name() | ast.Attribute():
                name = target.id if isinstance(target, ast.Name) else ast.unparse(target)
                if isinstance(value, Unknown) and not value.path:
                    value = replace(value, path=name)
                (self.scope if "." not in name else self.scope.maps[-1])[name] = value
            case ast.Tuple(parts) | ast.List(parts):
                fits = isinstance(value, list) and len(value) == len(parts)
                for place, part in enumerate(parts):
                    known = value[place] if fits and isinstance(value, list) else None
                    self._assign(part, known if fits else Unknown(tables_in([value])))
            case ast.Subscript(holder, key):
                held, index = self.value(holder), self.value(key)
                if isinstance(held, dict) and not isinstance(value, list | dict):
                    held[index if isinstance(index, str) else "**"] = value
                elif isinstance(held, dict):
                    held[index if isinstance(index, str) else "**"] = _detached(value)

    def value(self, node: ast.expr) -> object:
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                return self.scope[name] if name in self.scope else Unknown(path=name)
            case ast.Call():
                return self._call(node)
            case ast.Attribute(owner, name):
                return self._attribute(self.value(owner), owner, name)
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return [self.value(item) for item in items]
            case ast.Dict(keys, values):
                return self._mapping([key and self.value(key) for key in keys], values)
            case ast.JoinedStr(parts):
                return _bounded(joined([self.value(part) for part in parts]))
            case ast.FormattedValue(inner, _, None):
                return self.value(inner)
            case ast.Lambda():
                self._uncalled[node] = Function(node, self.scope, self.place)
                return self._uncalled[node]
            case ast.IfExp(_, first, second):
                return _either([self.value(first), self.value(second)])
            case ast.BinOp(left, ast.Add(), right):
                return _sum(self.value(left), self.value(right))
            case ast.Subscript(holder, key):
                held, index = self.value(holder), self.value(key)
                if isinstance(held, dict) and isinstance(index, str) and index in held:
                    return held[index]
                return Unknown(tables_in([held]))
            case _ if isinstance(node, _COMPREHENSIONS):
                with self._loop(node):
                    return self._opaque(node)
        return self._opaque(node)

    def _opaque(self, node: ast.AST) -> Unknown:
        parts = ast.iter_child_nodes(node)
        values = [self.value(p) if isinstance(p, ast.expr) else self._opaque(p) for p in parts]
        return Unknown(tables_in(values))

    def _attribute(self, value: object, owner: ast.expr, name: str) -> object:
        if isinstance(owner, ast.Name) and (dotted := f"{owner.id}.{name}") in self.scope:
            return self.scope[dotted]
        if isinstance(value, Unknown):
            return Unknown(value.tables, f"{value.path[-200:]}.{name}")
        if isinstance(value, Builder) and name.startswith(("add_", "with_")):
            self.gave_up(f"the builder's {name} is kept to be called later")
        return Unknown()

    def _mapping(self, keys: list[object], values: list[ast.expr]) -> dict[str, object]:
        found: dict[str, object] = {}
        for key, node in zip(keys, values, strict=True):
            value = self.value(node)
            if key is None and isinstance(value, dict):
                found |= value
            else:
                found[key if isinstance(key, str) else "**"] = value
        return found

    def _call(self, node: ast.Call) -> object:
        receiver: object = None
        if isinstance(node.func, ast.Attribute):
            receiver, name = self.value(node.func.value), node.func.attr
            function = self.scope.get(name) if _is_self(receiver) else None
        else:
            function = self.value(node.func)
            name = function.path.rpartition(".")[2] if isinstance(function, Unknown) else ""
        args = [self.value(argument) for argument in node.args]
        keywords = self._mapping([k.arg for k in node.keywords], [k.value for k in node.keywords])
        if isinstance(function, Function):
            return self.apply(function, [receiver, *args] if receiver else args, keywords)
        self.place = replace(self.place, line=node.func.end_lineno or node.lineno)
        return self.called(receiver, name, args, keywords)

    def _at(self, node: ast.stmt) -> None:
        self.place = replace(self.place, line=node.lineno)


def _is_self(value: object) -> bool:
    return isinstance(value, Unknown) and value.path == "self"


def _detached(value: object) -> object:
    """A copy, so that no container comes to hold itself."""
    if isinstance(value, dict):
        return {key: _detached(held) for key, held in value.items()}
    return [_detached(held) for held in value] if isinstance(value, list) else value


def _sum(left: object, right: object) -> object:
    if isinstance(left, list) and isinstance(right, list):
        return _bounded(left + right)
    if isinstance(left, str | Vague) or isinstance(right, str | Vague):
        return _bounded(joined([left, right]))
    return Unknown(tables_in([left, right]))


def _bounded(value: str | Vague | list[object]) -> object:
    return (
        value
        if len(value.text if isinstance(value, Vague) else value) < _LONGEST_TEXT
        else Unknown()
    )


def _either(values: list[object], name: str = "") -> object:
    """What is known of a value that may be any of these."""
    if values and all(value is values[0] or value == values[0] for value in values):
        return values[0]
    # A name that is None on one path, as after a failed import, is only used on the others.
    if len(present := [value for value in values if value is not None]) == 1:
        return present[0]
    followed = (value for value in values if isinstance(value, Builder | Runner | Function))
    return next(followed, Unknown(tables_in(values), name))
