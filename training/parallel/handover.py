"""Whether to move copies to other processes, and how to do so without changing them.

An env's state cannot be copied in general. So a helper makes twins, and repeats on them all that
the copies have been told. It takes over if the twins gave the same, and gave it fast enough.
"""

import pickle
import time
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median

import cloudpickle

from rlsuite.agents.deep.stepping import Step
from rlsuite.core.kernels import Array
from rlsuite.training.parallel.helper import Helper, Replayed
from rlsuite.training.parallel.share import Join, Order, Share, Totals
from rlsuite.training.parallel.side_effects import SideEffect

_STEPS_TO_JUDGE = 100
_MESSAGES = 150e-6
"""The seconds that they add to a step on a slow machine. No process is given less work."""
_SECONDS_BEFORE_STARTING = 3.0
"""In the env. A shorter run would end before a process had loaded and caught up."""
_LONGEST_WAIT = 0.1
_LEAST_GAIN = 1.2


class Declined(Exception):
    """The copies stay in this process. The message says why."""


class Handover:
    """Watches the `whole` vector env until `helpers` are ready, or raises `Declined`."""

    def __init__(
        self, whole: Share, makers: Sequence[Callable[[], object]], join: Join, processes: int
    ) -> None:
        self._whole, self._makers, self._join = whole, makers, join
        self._most_processes = processes
        self._processes = 0
        self.helpers: list[Helper] = []
        self._totals = Totals()
        self._orders: list[bytes] = []
        """Those that the helpers have yet to be sent."""
        self._steps = 0
        self._seconds = 0.0
        """The steps among those orders, and what they took here."""
        self._alone = 0.0
        """The seconds of a step before any helper shared the machine."""
        self._sent_steps = 0
        self._expected: list[bytes] = []
        self._inside: list[float] = []
        self._between: list[float] = []
        self._last_end = time.perf_counter()

    def note(self, order: Order) -> None:
        try:
            self._orders.append(cloudpickle.dumps(order))
        except Exception as error:  # whatever an argument does when it is pickled
            raise Declined(f"an argument cannot be sent to another process: {error}") from None

    def step(self, actions: Array) -> Step:
        self._orders.append(pickle.dumps(("step", actions)))
        began = time.perf_counter()
        outcome = self._whole.step(actions)
        end = time.perf_counter()
        self._totals.add(outcome)
        self._steps += 1
        self._seconds += end - began
        if len(self._inside) < _STEPS_TO_JUDGE:
            self._inside.append(end - began)
            self._between.append(began - self._last_end)
            self._last_end = end
        return outcome

    def is_ready(self) -> bool:
        """Whether the helpers' twins are now where the copies are."""
        if self.helpers:
            return all(each.has_answered for each in self.helpers) and self._catch_up()
        is_due = self._seconds >= _SECONDS_BEFORE_STARTING
        if not self._processes and (is_due or len(self._inside) == _STEPS_TO_JUDGE):
            self._processes = self._processes_that_pay()
        if is_due:
            self._start()
        return False

    def _processes_that_pay(self) -> int:
        step = median(self._inside)
        if step < median(self._between):
            raise Declined("the learner takes longer than the env")
        if step < 2 * _MESSAGES:
            raise Declined("the env is quick")
        return min(self._most_processes, int(step / _MESSAGES))

    def _start(self) -> None:
        self._alone = self._seconds / self._steps
        copies, count = len(self._makers), self._processes
        bounds = [copies * index // count for index in range(1, count + 1)]
        for first, end in pairwise(bounds):
            try:
                recipe = cloudpickle.dumps((self._makers[first:end], self._join))
                self.helpers.append(Helper(recipe, slice(first, end)))
            except Exception as error:  # whatever a maker does when it is pickled
                raise Declined(f"the env cannot be made in another process: {error}") from None

    def _check_answers(self) -> None:
        try:
            answers: list[Replayed] = [each.answer() for each in self.helpers]
        except SideEffect as effect:
            raise Declined(str(effect)) from None
        except Exception as error:
            raise Declined(f"the env failed in another process: {error!r}") from None
        for twins, own in zip(answers, self._expected, strict=False):  # none is due at the start
            if twins.totals != own:
                raise Declined("the same seeds and actions gave other steps in another process")
            with_messages = twins.seconds / self._sent_steps + _MESSAGES
            if twins.seconds > _LONGEST_WAIT and with_messages * _LEAST_GAIN > self._alone:
                raise Declined("another process would not be faster")

    def _catch_up(self) -> bool:
        """Send what the helpers lack. If they will get no closer, wait for them and return True."""
        self._check_answers()
        message = pickle.dumps(("replay", self._orders))
        for each in self.helpers:
            each.tell(message)
        self._expected = [self._totals.of(each.rows) for each in self.helpers]
        gains_no_more = 0 < self._sent_steps <= self._steps
        is_close = self._seconds <= _LONGEST_WAIT or gains_no_more
        self._sent_steps = self._steps
        self._orders, self._steps, self._seconds = [], 0, 0.0
        if is_close:
            self._check_answers()
        return is_close
