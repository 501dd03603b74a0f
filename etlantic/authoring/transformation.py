"""A reusable typed operation, and one use of it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar, overload

from etlantic.authoring.declarations import Declaration
from etlantic.authoring.interface import Interface, read_interface
from etlantic.authoring.markers import annotated_names, enclosing_names
from etlantic.diagnostics import Code, DiagnosticError, SourceLocation, caller_location, fault
from etlantic.graph import Contract, OutputRef, QualityGate, RetryPolicy

if TYPE_CHECKING:
    from etlantic.transform.definition import Portable

F = TypeVar("F", bound=Callable[..., Any])


class Use(Declaration):
    """A transformation bound to inputs and parameter values."""

    transformation: type[Transformation]
    arguments: Mapping[str, object]
    mode: Literal["thread", "process"] = "thread"
    resources: Mapping[str, str] = {}
    quality: QualityGate | Mapping[str, QualityGate] | None = None

    def contract_at(self, port: str) -> Contract | None:
        return interface_of(self.transformation).outputs.get(port)


class Transformation:
    """Subclass it, and annotate attributes as `Input`, `Output`, `Parameter` or `Resource`.

    An instance is a step. It keeps its state in one private attribute, so ports may have any name.
    """

    _implementations: ClassVar[dict[str, Callable[..., Any]]] = {}
    _definition: ClassVar[tuple[Callable[..., Any], SourceLocation | None, bool] | None] = None
    _portable: ClassVar[Portable | None] = None
    _interface: ClassVar[Interface | None] = None
    _location: ClassVar[SourceLocation | None] = None
    _enclosing: ClassVar[dict[str, Any]] = {}
    _ports: ClassVar[Collection[str]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._implementations, cls._interface, cls._ports = {}, None, annotated_names(cls)
        cls._portable = None
        cls._location, cls._enclosing = caller_location(), enclosing_names()

    def __init__(self, use: Use) -> None:
        self._use = use

    @classmethod
    def implementation(cls, engine: str) -> Callable[[F], F]:
        """Register a function, plain or async, as this transformation on one engine.

        It takes the inputs, parameters and resources as keywords. It returns the engine's frame
        or, for several outputs, a dict of frames by name.
        """
        if not isinstance(engine, str):
            hint = f'Write @{cls.__name__}.implementation("polars").'
            raise fault(Code.INVALID_ARGUMENT, "implementation() takes an engine's name.", hint)

        def register(function: F) -> F:
            cls._implementations[engine] = function
            return function

        return register

    @overload
    @classmethod
    def portable(cls, function: F) -> F: ...

    @overload
    @classmethod
    def portable(cls, *, nondeterministic: bool) -> Callable[[F], F]: ...

    @classmethod
    def portable(cls, function: F | None = None, *, nondeterministic: bool = False) -> Any:
        """Register one definition for every engine.

        It takes symbolic inputs and parameters as keywords, and runs only to build a plan.
        `nondeterministic` accepts that the engine picks rows, as for a limit with no order.
        """

        def register(function: F) -> F:
            cls._definition, cls._portable = (function, caller_location(), nondeterministic), None
            return function

        return register if function is None else register(function)

    @classmethod
    def to_transform_plan(cls) -> dict[str, Any]:
        """The portable definition as a `dtcs.transform-plan/2` document."""
        return _required_definition(cls).to_transform_plan()

    @classmethod
    def portable_fingerprint(cls) -> str:
        """The SHA-256 of that document, the same in every process."""
        return _required_definition(cls).fingerprint()

    @classmethod
    def __portable__(cls, declared: object) -> Portable:
        """For a front end without pipeline classes. A step's parameter values become defaults."""
        definition = _required_definition(cls)
        given = declared._use.arguments if isinstance(declared, Transformation) else {}
        check = interface_of(cls).check_parameter
        values = {name: check(name, value) for name, value in given.items()}
        return replace(definition, defaults={**definition.defaults, **values})

    @classmethod
    def step(
        cls,
        *,
        tags: Collection[str] | None = None,
        engine: str | None = None,
        retry: RetryPolicy | None = None,
        timeout: float | None = None,
        mode: str | None = None,
        resources: Mapping[str, str] | None = None,
        quality: QualityGate | Mapping[str, QualityGate] | None = None,
        **arguments: object,
    ) -> Self:
        """Bind inputs and parameters. A port with an option's name takes that keyword."""
        options = {"tags": tags, "engine": engine, "retry": retry, "timeout": timeout}
        options |= {"mode": mode, "resources": resources, "quality": quality}  # type: ignore[dict-item]
        given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
        arguments |= {key: given.pop(key) for key in list(given) if key in cls._ports}
        use = Use(given.pop("tags", ()))
        vars(use).update(given, transformation=cls, arguments=arguments)
        return cls(use)

    if not TYPE_CHECKING:  # Hidden, so that a type checker flags a misspelt output.

        def __getattr__(self, port: str) -> OutputRef:
            """Any name will do here; validation reports the wrong ones, all at once."""
            if port.startswith("_"):
                raise AttributeError(port)
            return OutputRef(self._use.name, port, self._use)

    def __repr__(self) -> str:
        return f"<step {self._use.name or '(unnamed)'} of {type(self).__name__}>"


def interface_of(cls: type[Transformation]) -> Interface:
    """Read on first use, when the names in its annotations have been defined."""
    if cls._interface is None:
        cls._interface = read_interface(cls, set(vars(Transformation)), cls._location)
    return cls._interface


def definition_of(cls: type[Transformation]) -> Portable | None:
    """The portable definition, if the class or one that it extends has one."""
    if cls._definition and (
        cls._portable is None or cls._portable.function is not cls._definition[0]
    ):
        from etlantic.authoring.portable import define  # Native pipelines are spared its imports.

        cls._portable = define(interface_of(cls), *cls._definition)
    return cls._portable


def _required_definition(cls: type[Transformation]) -> Portable:
    if faults := interface_of(cls).faults:
        raise DiagnosticError(*faults)
    if definition := definition_of(cls):
        return definition
    message = f"{cls.__name__} has no portable definition."
    raise fault(Code.NO_IMPLEMENTATION, message, f"Add one with @{cls.__name__}.portable.")


def implementations_of(cls: type[Transformation]) -> dict[str, Callable[..., Any]]:
    """By engine, including those of the classes that it extends."""
    return {
        engine: function
        for owner in reversed(cls.__mro__)
        for engine, function in vars(owner).get("_implementations", {}).items()
    }
