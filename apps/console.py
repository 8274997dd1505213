"""What commands show: results on standard output, and progress and errors on standard error."""

import atexit
import gc
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout

import typer

from rlsuite.core import blame
from rlsuite.core.errors import InputError
from rlsuite.training import signals


def application(description: str, needs_arguments: bool = True) -> typer.Typer:
    return typer.Typer(
        help=description,
        no_args_is_help=needs_arguments,
        add_completion=False,
        pretty_exceptions_enable=False,
    )


def printable(text: str) -> str:
    """`text` with its control characters spelt out, so that a terminal only displays it."""
    return "".join(
        each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text
    )


def run(app: typer.Typer) -> None:
    """Run `app`, turning bad input into a message and status 2."""
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    signals.forgive_lost_stderr()
    # Torch and its kin make millions of lasting objects. Scanning them while they load, and again
    # at exit, would take longer than many runs.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app()
    except (OSError, ValueError) as error:
        is_disk_error = isinstance(error, OSError) and blame.is_ours(error)
        if not (is_disk_error or isinstance(error, InputError)):
            raise
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)


def show(
    result: Mapping[str, object], summary: Mapping[str, str], as_json: bool, *pictures: str | None
) -> None:
    if as_json:
        from rlsuite.training.store.storage import to_json

        print(to_json(result))
        return
    for picture in filter(None, pictures):
        print(printable(picture), end="\n\n")
    width = max(map(len, summary))
    for heading, text in summary.items():
        print(printable(f"{heading:<{width}}  {text}"))


@contextmanager
def keeping_tracebacks() -> Iterator[None]:
    """Typer takes these two errors for the terminal's, but an env's simulator raises them too."""
    try:
        yield
    except (BrokenPipeError, EOFError) as error:
        if blame.is_ours(error):
            raise
        traceback.print_exception(error)
        raise typer.Exit(1) from None


@contextmanager
def working(unit: str = "steps") -> Iterator[Callable[[int, int, str], None]]:
    """Yields a function that moves a progress bar. What an env prints goes to standard error."""
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.BarColumn(),
        progress.TextColumn("{task.completed:,}/{task.total:,} " + unit),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        progress.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        auto_refresh=False,
    )

    def advance(steps: int, total: int, note: str) -> None:
        if not bar.tasks:
            bar.add_task(note, total=total, completed=steps)
            bar.start()
        if steps < bar.tasks[0].completed:  # another run has begun
            bar.reset(bar.task_ids[0])
        done = min(steps, total)
        bar.update(bar.task_ids[0], completed=done, total=total, description=note, refresh=True)

    try:
        with redirect_stdout(sys.stderr), keeping_tracebacks():
            try:
                yield advance
            finally:
                if bar.tasks:
                    bar.stop()
    except KeyboardInterrupt as stop:
        print(printable(str(stop)) or "Stopped.", file=sys.stderr)
        raise typer.Exit(130) from None


def typed_lines() -> Iterator[str]:
    """What the user types, up to /quit, Ctrl-C or the end of the input."""
    while True:
        try:
            line = input("you> " if sys.stdin.isatty() else "").strip()
        except (EOFError, KeyboardInterrupt):
            return
        if line == "/quit":
            return
        if line:
            yield line
