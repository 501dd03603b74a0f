"""Child processes that run a load, and can be stopped at a chosen moment of it."""

import multiprocessing
import os
import re
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field

PATIENCE = 300
"""Seconds after which a child counts as hung."""

_WRITE_PATH = re.compile(
    r"/(delta_plugin/(target|spare|rs/(target|rows|logbook)|spark/(target|stages)"
    r"|embedded/(stage|catalog))|etlantic/(sdk/scratch|storage/(files|postgres/(target|loading))"
    r"|backends/sql/(storage|state)|runtime/(artifacts|commit|publication|quarantine)))\.py$"
)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@dataclass(frozen=True)
class Moment:
    """`delay` seconds after a line is reached for the nth time. With no delay the child waits."""

    file: str
    line: int
    nth: int
    delay: float = 0

    @classmethod
    def draw(cls, random, trace):
        """Half are spread over the lines of `trace`. Half are spread over its time, most of which
        passes in an engine or a driver."""
        if random.random() < 0.5:
            line = random.choice(sorted({place[:2] for _, place in trace}))
            return cls(*random.choice([place for _, place in trace if place[:2] == line]))
        due = random.uniform(trace[0][0], trace[-1][0])
        reached, place = max(entry for entry in trace if entry[0] <= due)
        return cls(*place, due - reached)


@dataclass
class Outcome:
    errors: list[str]
    trace: list = field(default_factory=list, repr=False)
    """When each line of the write path was reached."""
    interrupted: str | None = None
    """The status that Ctrl-C left."""

    @property
    def codes(self):
        found = {code for error in self.errors for code in re.findall(r"PM[A-Z]+\d+", error) or "?"}
        return found - {"PMRUN502"}  # A blocked node only repeats another's failure.


class Worker:
    """Opens the load's session, and then runs its steps on request. `handicap` is called first."""

    def __init__(self, load, handicap=None):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["tests.faults.warm"])
        self._pipe, theirs = context.Pipe()
        self._child = context.Process(target=_serve, args=(theirs, load, handicap))
        self._child.start()
        theirs.close()
        self._outcome = None
        try:
            self._receive()
        except BaseException:
            self.kill()
            raise

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        if kind is None and self._child.is_alive():
            self._pipe.send(None)
            self._child.join(PATIENCE)
        self.kill()

    def run(self, step):
        self.start(step)
        return self.finish()

    def interrupt(self, step, moment):
        """Run a step, with Ctrl-C at the line of `moment`."""
        self._pipe.send((step, moment, signal.SIGINT))
        return self._receive()

    def start(self, step, moment=None):
        self._outcome = None
        self._pipe.send((step, moment))

    def reach(self, step, moment):
        """Start a step, and return at `moment`. False if the run has ended by then."""
        self.start(step, moment)
        self._outcome = self._receive()
        return not self.ends_within(moment.delay)

    def ends_within(self, seconds):
        return self._outcome is not None or self._pipe.poll(seconds)

    def resume(self):
        self._pipe.send("resume")

    def finish(self):
        return self._outcome or self._receive()

    def kill(self):
        """With the JVM, if it has started one."""
        if self._child.is_alive():
            if os.getpgid(self._child.pid) == self._child.pid:
                os.killpg(self._child.pid, signal.SIGKILL)
            self._child.kill()
        self._child.join()
        self._pipe.close()

    def _receive(self):
        assert self._pipe.poll(PATIENCE), "The child hangs"
        message = self._pipe.recv()
        assert not isinstance(message, str), message
        return message


def _serve(pipe, load, handicap):
    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ["TMPDIR"] = tempfile.tempdir = str(load.temporary)
    try:
        with ExitStack() as stack:
            if handicap:
                handicap()
            session = stack.enter_context(load.session())
            pipe.send(None)
            while request := pipe.recv():
                if request != "resume":  # That of a moment at which there was no need to wait.
                    pipe.send(_traced(pipe, load, session, *request))
    except BaseException:  # noqa: BLE001 - the parent fails with it
        pipe.send(traceback.format_exc())


def _traced(pipe, load, session, step, moment, signal_=None):
    trace, visits, files, turn = [], Counter(), {}, threading.Lock()

    def on_call(frame, event, _):
        path = frame.f_code.co_filename
        if path not in files:
            files[path] = (found := _WRITE_PATH.search(path)) and found[1]
        return on_line if files[path] else None

    def on_line(frame, event, _):
        line = files[frame.f_code.co_filename], frame.f_lineno
        with turn:
            visits[line] += 1
            trace.append((time.monotonic(), place := (*line, visits[line])))
        if moment and place == (moment.file, moment.line, moment.nth):
            if signal_:
                os.kill(os.getpid(), signal_)
                return on_line
            pipe.send(None)
            if not moment.delay:
                pipe.recv()
        return on_line

    threading.settrace(on_call)
    sys.settrace(on_call)
    try:
        return Outcome(load.run(session, step), trace)
    except KeyboardInterrupt as interrupt:
        result = getattr(interrupt, "result", None)
        return Outcome([], trace, str(result.status) if result else "outside the run")
    finally:
        sys.settrace(None)
        threading.settrace(None)
