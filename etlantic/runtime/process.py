"""Run one step in a Python process of its own.

A fresh interpreter, not a fork, since engines hold threads and locks. It never imports the user's
main script, so that script needs no `if __name__ == "__main__"` guard.
"""

from __future__ import annotations

import inspect
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from etlantic.diagnostics import Code, Diagnostic, DiagnosticError, error_location, fault
from etlantic.graph import Step
from etlantic.plan import Cancellation
from etlantic.runtime.outputs import by_port
from etlantic.sdk import Engine, Frame, Scratch


def call_in_process(
    engine: Engine,
    step: Step,
    function: Callable[..., Any],
    frames: Mapping[str, Frame],
    cancellation: Cancellation,
) -> Mapping[str, Frame]:
    import cloudpickle  # Plain pickle cannot send a function defined in a script or notebook.

    tables = {name: engine.to_arrow(frame).read_all() for name, frame in frames.items()}
    job = (type(engine), step.name, step.outputs, function, tables, dict(step.parameters))
    with Scratch.temporary() as folder:
        request, reply = folder / "request", folder / "reply"
        with request.open("wb") as file:
            cloudpickle.dump(job, file)
        command = [
            sys.executable,
            "-c",
            f"import {__name__} as worker; worker.serve()",
            str(folder),
        ]
        search_path = os.pathsep.join(entry or os.getcwd() for entry in sys.path)
        with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": search_path}) as child:
            try:
                with cancellation.calling(child.kill):
                    child.wait()
            finally:
                child.kill()
        if child.returncode or not reply.exists():
            message = f"The process of '{step.name}' ended with status {child.returncode}."
            raise fault(Code.NODE_FAILED, message)
        outputs, faults, kind = pickle.loads(reply.read_bytes())
    if faults:
        raise DiagnosticError(*(_placed(found, function) for found in faults), kind=kind)
    return {port: engine.from_arrow(table) for port, table in outputs.items()}


def _placed(found: Diagnostic, function: Callable[..., Any]) -> Diagnostic:
    """A function that was sent whole keeps its line numbers, but not its file's name."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code and found.location and found.location.file.startswith("<"):
        return replace(found, location=replace(found.location, file=code.co_filename))
    return found


def serve() -> None:
    folder = Path(sys.argv[1])
    engine_class, name, ports, function, tables, parameters = pickle.loads(
        (folder / "request").read_bytes()
    )
    engine = engine_class()
    reply: tuple[Any, ...]
    try:
        returned = function(
            **{key: engine.from_arrow(table) for key, table in tables.items()}, **parameters
        )
        if inspect.iscoroutine(returned):
            import asyncio

            returned = asyncio.run(returned)
        frames = by_port(engine, name, ports, returned)
        reply = (
            {port: engine.to_arrow(frame).read_all() for port, frame in frames.items()},
            (),
            None,
        )
    except DiagnosticError as error:
        reply = None, error.diagnostics, error.kind
    except Exception as error:  # noqa: BLE001 - raised in the parent
        failure = engine.classify(error)
        found = Diagnostic(Code.NODE_FAILED, failure.message, location=error_location(error))
        reply = None, (found,), failure.kind
    (folder / "reply").write_bytes(pickle.dumps(reply))
