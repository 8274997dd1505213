"""A run's metrics, as CSV and as TensorBoard events."""

import csv
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter


class MetricsLog:
    """Appends to the log, after dropping what followed the checkpoint at `steps` and `size`.

    Events are written here and now: TensorBoard's own writer would meet a full disk in a thread.
    """

    def __init__(self, folder: Path, steps: int, size: int) -> None:
        (folder / "tensorboard").mkdir(exist_ok=True)
        events = folder / f"tensorboard/events.out.tfevents.{time.time():.6f}"
        self._files = ExitStack()
        self._events = RecordWriter(self._files.enter_context(events.open("xb")))
        self._file = self._files.enter_context(
            (folder / "metrics.csv").open("a", newline="", encoding="utf-8")
        )
        size = self._file.truncate(min(size, self._file.tell()))
        self._file.seek(size)
        self._rows = csv.writer(self._file)
        if not size:
            self._rows.writerow(["steps", "seconds", "metric", "value"])
        self._record(file_version="brain.Event:2")
        self._record(step=steps + 1, session_log=SessionLog(status=SessionLog.START))

    def _record(self, **fields: object) -> None:
        self._events.write(Event(wall_time=time.time(), **fields).SerializeToString())
        self._events.flush()

    def write(self, steps: int, seconds: float, values: Mapping[str, float]) -> None:
        self._rows.writerows([steps, f"{seconds:.3f}", k, f"{v:.8g}"] for k, v in values.items())
        self._file.flush()
        scalars = [{"tag": name, "simple_value": value} for name, value in values.items()]
        self._record(step=steps, summary={"value": scalars})

    def size(self) -> int:
        """What to pass in, to carry on from here."""
        return self._file.tell()

    def close(self) -> None:
        self._files.close()
