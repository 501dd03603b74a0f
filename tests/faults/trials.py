"""Take a load through its steps with a fault in each, and hold it against an undisturbed one."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from tests.faults.loads import STEPS
from tests.faults.workers import Moment, Worker

LOST_RACE = {"PMWRITE702"}


@dataclass(frozen=True)
class Reference:
    """An undisturbed load: its tables before the first step and after each, and each trace."""

    states: list
    traces: list

    @classmethod
    def of(cls, load, steps):
        states, traces = [load.tables()], []
        with Worker(load) as worker:
            for step in range(steps):
                load.feed(step)
                outcome = worker.run(step)
                assert not outcome.errors
                states.append(load.tables())
                traces.append(outcome.trace)
        assert all(rows is not None for rows in states[1].values()) and not load.leftovers()
        return cls(states, traces)


class Trial:
    def __init__(self, load, refer, random):
        """`refer` gives a reference of at least so many steps."""
        self.load, self.random = load, random
        self._refer = refer
        self._workers = ExitStack()
        self._worker = None
        self.step = 0

    def go(self, fault, steps=STEPS[:-1]):
        """Yield what `fault(trial)` says of each of the first `steps`. One more step follows
        undisturbed, to show that the state is right as well as the rows."""
        self._reference = self._refer(len(steps) + 1)
        with self._workers:
            for self.step in range(len(steps) + 1):
                self.load.feed(self.step)
                with self._reading():
                    if self.step < len(steps):
                        yield fault(self)
                        self.check()
                    self._rerun()
                assert self.progress() == "all", f"Step {self.step} differs after a rerun"
        assert not self.load.leftovers()

    @property
    def worker(self):
        self._worker = self._worker or self.new_worker()
        return self._worker

    def new_worker(self, load=None, handicap=None):
        return self._workers.enter_context(Worker(load or self.load, handicap))

    def moment(self):
        moment = Moment.draw(self.random, self._reference.traces[self.step])
        print(f"Step {self.step}: {moment}")  # Shown if the test fails.
        return moment

    def kill(self):
        self.worker.kill()
        self._worker = None

    def check(self):
        """Each table is whole: as it was before this step, or as it will be after it."""
        before, after = self._reference.states[self.step : self.step + 2]
        for name, rows in self.load.tables().items():
            assert rows == before[name] or rows == after[name], f"{name} in step {self.step}"

    def progress(self):
        """How many of the tables have this step's rows."""
        after = self._reference.states[self.step + 1]
        done = [rows == after[name] for name, rows in self.load.tables().items()]
        return "all" if all(done) else "some" if any(done) else "none"

    def _rerun(self):
        outcome = self.worker.run(self.step)
        if outcome.codes == LOST_RACE:  # To a server that finished a dead client's write.
            outcome = self.worker.run(self.step)
        assert not outcome.errors

    @contextmanager
    def _reading(self):
        over = threading.Event()

        def read():
            while not over.wait(0.2):
                self.check()

        with ThreadPoolExecutor(1) as pool:
            reader = pool.submit(read)
            try:
                yield
            finally:
                over.set()
            reader.result()


def kill(trial):
    moment = trial.moment()
    if not trial.worker.reach(trial.step, moment):
        assert not trial.worker.finish().errors
        return None
    trial.kill()
    return f"{'in flight' if moment.delay else 'at a line'}, {trial.progress()} committed"


def interrupt(trial):
    outcome = trial.worker.interrupt(trial.step, trial.moment())
    assert not outcome.errors
    return outcome.interrupted and f"{outcome.interrupted}, {trial.progress()} committed"


def race(trial):
    """A rival starts at some moment of the run, which goes on or stands still meanwhile."""
    first, moment = trial.worker, trial.moment()
    with trial.new_worker() as rival:
        running = first.reach(trial.step, moment)
        rival.start(trial.step)
        if running and not moment.delay:
            rival.ends_within(trial.load.standstill)  # It may be waiting for a lock of the first.
            first.resume()
        outcomes = [first.finish(), rival.finish()]
    for outcome in outcomes:
        assert outcome.codes <= LOST_RACE, outcome.errors
    return f"{sum(bool(outcome.errors) for outcome in outcomes)} of two runs lost a write"
