"""A run's metrics, as CSV and as TensorBoard events."""

import csv
from collections.abc import Mapping
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter


class MetricsLog:
    """Appends to the log, after dropping what followed the checkpoint at `steps` and `size`."""

    def __init__(self, folder: Path, steps: int, size: int) -> None:
        self._file = (folder / "metrics.csv").open("a", newline="", encoding="utf-8")
        size = self._file.truncate(min(size, self._file.tell()))
        self._file.seek(size)
        self._rows = csv.writer(self._file)
        if not size:
            self._rows.writerow(["steps", "seconds", "metric", "value"])
        self._events = SummaryWriter(str(folder / "tensorboard"), purge_step=steps + 1)

    def write(self, steps: int, seconds: float, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self._rows.writerow([steps, f"{seconds:.3f}", name, f"{value:.8g}"])
            self._events.add_scalar(name, value, steps)
        self._file.flush()

    def size(self) -> int:
        """What to pass in, to carry on from here."""
        self._events.flush()
        self._file.flush()
        return self._file.tell()

    def close(self) -> None:
        self._events.close()
        self._file.close()
