"""Stopping at a safe moment."""

import shlex
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Interrupted(KeyboardInterrupt):
    """Training was stopped by a signal, and a checkpoint was written first."""

    def __init__(self, folder: Path) -> None:
        super().__init__(f"Stopped and saved. {how_to_go_on(folder)}")


def how_to_go_on(folder: Path) -> str:
    return f"To go on: rlsuite resume {shlex.quote(str(folder))}"


@contextmanager
def deferred() -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM only sets the event. A second one interrupts at once."""
    asked = threading.Event()

    def ask(*_: object) -> None:
        if asked.is_set():
            raise KeyboardInterrupt
        asked.set()

    in_main = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    before = {each: signal.signal(each, ask) for each in signals}
    try:
        yield asked
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
