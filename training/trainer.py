"""Training into a run folder: its log, checkpoints and progress, between the updates."""

import math
import time
from collections.abc import Callable
from contextlib import closing

from rlsuite.core import blame
from rlsuite.core.errors import InputError
from rlsuite.training import loop, signals
from rlsuite.training.experiment import Experiment, Measurement
from rlsuite.training.report.results import number
from rlsuite.training.store import checkpoints
from rlsuite.training.store.metrics import MetricsLog
from rlsuite.training.store.run_folder import RunFolder

Progress = Callable[[int, int, str], None]
"""Told the steps so far, the steps in all, and the latest measurement in words."""

_LOG_POINTS = 100
_REFRESH_SECONDS = 0.2


class Trainer:
    """Takes `experiment` from the run's latest checkpoint, if it has one, to the last step.

    `hint` tells the user how to go on, if it stops before that.
    """

    def __init__(
        self, run: RunFolder, experiment: Experiment, progress: Progress | None, hint: str
    ) -> None:
        self._hint = hint
        self._run, self._experiment, self._progress = run, experiment, progress
        self._learner, self._config = experiment.learner, experiment.config
        self._earlier_seconds, self._log_size = 0.0, 0
        best, newest = checkpoints.recover(run, experiment)
        self._best = best.measurement if best else None
        self._latest_is_current = newest is not None and newest.file == run.checkpoint("latest")
        if newest:
            checkpoints.load(newest.file, experiment)
            if experiment.changed_data:
                raise InputError(
                    f"{', '.join(experiment.changed_data)}: changed since the run began. Put it "
                    "back as it was, or, if it is something that the env writes, move it aside."
                )
            self._earlier_seconds, self._log_size = newest.seconds, newest.log_size
        self._began = self._saved_at = time.monotonic()
        self._shown_at, self._logged_steps = 0.0, self._learner.steps

    @property
    def seconds(self) -> float:
        return self._earlier_seconds + time.monotonic() - self._began

    def train(self) -> None:
        try:
            self._train()
        except loop.Diverged as error:
            advice = f"Try a lower learning rate. {self._run.path} keeps the last good checkpoint."
            raise loop.Diverged(f"{error} {advice}") from None
        except OSError as error:
            if not blame.is_ours(error):
                raise
            raise OSError(f"{error}. The last checkpoint is safe. {self._hint}") from error
        self._show()

    def _train(self) -> None:
        self._log = MetricsLog(self._run.path, self._learner.steps, self._log_size)
        with closing(self._log), signals.deferred() as self._stop:
            loop.train(self._experiment, self._after_update, self._best)
            if self._best is None or not self._latest_is_current:
                self._save(as_best=self._best is None)  # in place of one that was damaged
        self._run.checkpoint("previous").unlink(missing_ok=True)

    def _after_update(self, point: Measurement | None, is_best: bool) -> None:
        has_ended = self._learner.steps >= self._config.steps
        if has_ended or loop.has_passed(self._experiment, self._logged_steps, _LOG_POINTS):
            self._write_metrics()
        if point:
            self._record(point, is_best)
        if has_ended:
            return
        now = time.monotonic()
        stop = self._stop.is_set()
        if stop or now - self._saved_at >= self._config.checkpoint_seconds:
            self._learner.metrics()  # never replace a good checkpoint with a diverged one
            self._save()
            if stop:
                raise signals.Interrupted(self._hint)
        if now - self._shown_at >= _REFRESH_SECONDS:
            self._learner.metrics()  # so that divergence is seen soon after it begins
            self._show()

    def _write_metrics(self) -> None:
        if self._logged_steps < self._learner.steps:
            self._logged_steps = self._learner.steps
            self._log.write(self._logged_steps, self.seconds, self._learner.metrics())

    def _record(self, point: Measurement, is_best: bool) -> None:
        parts = {f"eval/{name}": value for name, value in (point.parts or {}).items()}
        self._log.write(point.steps, self.seconds, {"eval/value": point.value} | parts)
        if is_best:
            self._best = point
        self._save(is_best)

    def _save(self, as_best: bool = False) -> None:
        state = self._experiment.checkpoint_state() | {
            "seconds": self.seconds,
            "log_size": self._log.size(),
        }
        checkpoints.save(self._run, state, as_best)
        self._saved_at, self._latest_is_current = time.monotonic(), True

    def _show(self) -> None:
        self._shown_at = time.monotonic()
        if self._progress:
            name, point = self._experiment.yardstick.measure_name, self._experiment.curve[-1]
            note = "" if math.isnan(point.value) else f"{name} {number(point.value)}"
            self._progress(self._learner.steps, self._config.steps, note)
