"""Hooks that a pipeline declares for itself."""

import pytest

from etlantic import (
    CallbackAction,
    Data,
    DiagnosticError,
    Extract,
    Input,
    Load,
    Output,
    Pipeline,
    Profile,
    Transformation,
)
from etlantic.storage import Memory


class Row(Data):
    n: int


class Same(Transformation):
    rows: Input[Row]
    result: Output[Row]


Same.implementation("fake")(lambda rows: rows)


class Copy(Pipeline):
    raw = Extract[Row](asset="raw")
    same = Same.step(rows=raw.result)
    saved = Load(input=same.result, asset="saved")


def profile(**settings):
    return Profile(engine="fake", assets={"raw": Memory([{"n": 1}]), "saved": Memory()}, **settings)


def test_they_run_inside_the_profiles_and_are_inherited():
    calls = []

    def noting(label):
        def middleware(call, proceed):
            calls.append(label)
            return proceed()

        return middleware

    def lifespan(run):
        calls.append("opened")
        yield
        calls.append("closed")

    class Hooked(Copy, lifespan=lifespan, step_middleware=[noting("own step")]): ...

    class Child(Hooked, run_middleware=[noting("own run")]): ...

    outer = profile(run_middleware=[noting("run")], step_middleware=[noting("step")])
    Child.run(outer).raise_for_errors()
    assert calls == ["opened", "run", "own run", "step", "own step", "closed"]

    calls.clear()
    Copy.run(outer).raise_for_errors()
    assert calls == ["run", "step"]


def test_both_callbacks_hear_an_event_and_either_can_stop_the_run():
    heard = []

    async def stop(event):
        return CallbackAction.STOP

    class Stopping(Copy, callbacks={"run.started": stop}): ...

    listening = profile(callbacks={"run.started": heard.append})
    assert Stopping.run(listening).status == "cancelled"
    assert (len(heard), listening.assets["saved"].rows()) == (1, [])


@pytest.mark.parametrize(
    ("hooks", "hint"),
    [({"callback": {}}, "'callbacks'"), ({"callbacks": {"step.fail": print}}, "'step.failed'")],
)
def test_a_misspelling_is_refused_where_it_is_declared(hooks, hint):
    with pytest.raises(DiagnosticError, match=f"Did you mean {hint}"):

        class Wrong(Copy, **hooks): ...


def test_no_hook_is_dropped_silently():
    class Hooked(Copy, lifespan=print): ...

    with pytest.raises(DiagnosticError, match="Both the pipeline and profile"):
        Hooked.run(profile(lifespan=print))
    with pytest.raises(DiagnosticError, match="on the outer pipeline"):
        Hooked.subpipeline()
