"""The training loop: logs, measures and checkpoints between a learner's updates."""

import ctypes
import math
import platform
import shlex
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from rlsuite.training.experiment import Experiment
from rlsuite.training.metrics import MetricsLog
from rlsuite.training.results import number
from rlsuite.training.run_folder import RunFolder
from rlsuite.training.scenario import Measurement
from rlsuite.training.storage import load_tree, save_tree

Progress = Callable[[int, int, str], None]
"""Told the steps so far, the steps in all, and the latest measurement in words."""

_LOG_POINTS = 100
_REFRESH_SECONDS = 0.2


class Interrupted(KeyboardInterrupt):
    """Training was stopped by a signal, and a checkpoint was written first."""


def _release_freed_memory() -> None:
    """Tensors of ever different sizes leave holes in glibc's heap: gigabytes, in a long run."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


class Trainer:
    """Takes `experiment` from the run's latest checkpoint, if it has one, to the last step."""

    def __init__(self, run: RunFolder, experiment: Experiment, progress: Progress | None) -> None:
        self._run, self._experiment, self._progress = run, experiment, progress
        self._learner, self._config = experiment.learner, experiment.config
        self._earlier_seconds, self._log_size = 0.0, 0
        self._best: Measurement | None = None
        if run.checkpoint("latest").exists():
            state = experiment.restore(run.checkpoint("latest"))
            self._earlier_seconds, self._log_size = state["seconds"], state["log_size"]
        if run.checkpoint("best").exists():
            self._best = Measurement(*load_tree(run.checkpoint("best"))["curve"][-1])
        self._began = self._saved_at = time.monotonic()
        self._shown_at, self._logged_steps, self._stop = 0.0, self._learner.steps, False

    @property
    def seconds(self) -> float:
        return self._earlier_seconds + time.monotonic() - self._began

    def train(self) -> None:
        self._log = MetricsLog(self._run.path, self._learner.steps, self._log_size)
        advice = f"Try a lower learning rate. {self._run.path} keeps the last good checkpoint."
        watching = self._experiment.watching_for_divergence(advice)
        with closing(self._log), self._deferring_signals(), watching:
            if self._learner.steps < self._config.steps:
                self._learner.learn(self._config.steps, self._between_updates)
            if self._experiment.is_due(last=True):
                self._write_metrics()
                self._measure()
        self._show()

    def _between_updates(self) -> None:
        now = time.monotonic()
        if self._experiment.has_passed(self._logged_steps, _LOG_POINTS):
            self._write_metrics()
        if self._experiment.is_due():
            self._measure()
        if self._stop or now - self._saved_at >= self._config.checkpoint_seconds:
            self._save()
            if self._stop:
                folder = shlex.quote(str(self._run.path))
                raise Interrupted(f"Stopped and saved. To go on: rlsuite resume {folder}")
        if now - self._shown_at >= _REFRESH_SECONDS:
            self._show()

    def _write_metrics(self) -> None:
        self._logged_steps = self._learner.steps
        self._log.write(self._logged_steps, self.seconds, self._learner.metrics())

    def _measure(self) -> None:
        point = self._experiment.measure()
        parts = {f"eval/{name}": value for name, value in (point.parts or {}).items()}
        self._log.write(point.steps, self.seconds, {"eval/value": point.value} | parts)
        is_best = self._experiment.supersedes(point, self._best)
        self._best = point if is_best else self._best
        self._save(is_best)

    def _save(self, as_best: bool = False) -> None:
        self._learner.metrics()  # never replace a good checkpoint with a diverged one
        state = self._experiment.get_state() | {
            "seconds": self.seconds,
            "log_size": self._log.size(),
        }
        # The best goes first: a run killed in between repeats this measurement.
        if as_best:
            save_tree(self._run.checkpoint("best"), state)
        save_tree(self._run.checkpoint("latest"), state)
        _release_freed_memory()
        self._saved_at = time.monotonic()

    def _show(self) -> None:
        self._shown_at = time.monotonic()
        if self._progress:
            name, point = self._experiment.scenario.measure_name, self._experiment.curve[-1]
            note = "" if math.isnan(point.value) else f"{name} {number(point.value)}"
            self._progress(self._learner.steps, self._config.steps, note)

    @contextmanager
    def _deferring_signals(self) -> Iterator[None]:
        """The first Ctrl-C or SIGTERM waits for the update to finish. A second one does not."""

        def request_stop(*_: object) -> None:
            if self._stop:
                raise KeyboardInterrupt
            self._stop = True

        in_main = threading.current_thread() is threading.main_thread()
        signals = (signal.SIGINT, signal.SIGTERM) if in_main else ()
        before = {each: signal.signal(each, request_stop) for each in signals}
        try:
            yield
        finally:
            for each, handler in before.items():
                signal.signal(each, handler)
