"""Stopping at a safe moment, even when the terminal has gone."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

# A terminal that is closed sends SIGHUP. Windows has no such signal.
_HANG_UP: int | None = getattr(signal, "SIGHUP", None)
_OUTPUTS = (1, 2)


class Interrupted(KeyboardInterrupt):
    """Training was stopped by a signal, and a checkpoint was written first."""

    def __init__(self, hint: str) -> None:
        super().__init__(f"Stopped and saved. {hint}")


def _discard_output(descriptor: int) -> None:
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), descriptor)


class _ForgivingStream:
    """Once the stream's terminal or pipe has gone, what is written to it is dropped."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        try:
            return self._stream.write(text)
        except OSError:
            _discard_output(self._stream.fileno())
            return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError:
            _discard_output(self._stream.fileno())

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)


def forgive_lost_stderr() -> None:
    """Printing can fail before SIGHUP arrives, and that must not end a run unsaved."""
    sys.stderr = _ForgivingStream(sys.stderr)


def _began_as_an_interrupt(error: BaseException | None) -> bool:
    """Numba wraps in `SystemError` one that comes while a kernel builds a tuple of arrays."""
    while isinstance(error, SystemError):
        error = error.__cause__
    return isinstance(error, KeyboardInterrupt)


@contextmanager
def _handled(on_first: Callable[[], None]) -> Iterator[None]:
    """Only a second Ctrl-C or SIGTERM interrupts: a closing terminal can send SIGHUP twice."""
    terminals = [each for each in _OUTPUTS if os.isatty(each)]
    received: list[int] = []

    def handle(number: int, _: object) -> None:
        received.append(number)
        if number == _HANG_UP:
            for descriptor in terminals:
                if not os.isatty(descriptor):
                    _discard_output(descriptor)
        elif len(received) - received.count(_HANG_UP or 0) > 1:
            raise KeyboardInterrupt
        if len(received) == 1:
            on_first()

    numbers: list[int] = []
    if threading.current_thread() is threading.main_thread():
        numbers = [signal.SIGINT, signal.SIGTERM]
        if _HANG_UP and signal.getsignal(_HANG_UP) != signal.SIG_IGN:  # as `nohup` leaves it
            numbers.append(_HANG_UP)
    before = {each: signal.signal(each, handle) for each in numbers}
    try:
        yield
    except SystemError as error:
        if not _began_as_an_interrupt(error):
            raise
        raise KeyboardInterrupt from None
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


@contextmanager
def deferred() -> Iterator[threading.Event]:
    """The first Ctrl-C, SIGTERM or SIGHUP only sets the event."""
    asked = threading.Event()
    with _handled(asked.set):
        yield asked


@contextmanager
def interrupting(hint: str) -> Iterator[None]:
    """Ctrl-C, SIGTERM and SIGHUP raise `KeyboardInterrupt` at once, with `hint` in its message."""

    def interrupt() -> None:
        raise KeyboardInterrupt

    try:
        with _handled(interrupt):
            yield
    except Interrupted:
        raise
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"Stopped. {hint}") from None
