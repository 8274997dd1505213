"""What the commands of every scenario do in the same way."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

from typer import BadParameter, Option

from rlsuite.apps import console, options

if TYPE_CHECKING:
    from rlsuite.training.config import Layer
    from rlsuite.training.experiment import Experiment
    from rlsuite.training.report.results import Outcome


def given(**values: object) -> dict[str, Any]:
    """The options that the user gave."""
    return {key: value for key, value in values.items() if value is not None}


def algorithms_in(text: object) -> list[str]:
    return [each.strip() for each in str(text).split(",") if each.strip()]


def _seeds(text: str | None) -> int | list[int]:
    if text is None:
        return 1
    try:
        if "," not in text:
            return int(text)
        return [int(each) for each in text.split(",") if each.strip()]
    except ValueError:
        raise BadParameter(
            f"--seeds {text!r}: expected a count, or a list such as 1,2,3."
        ) from None


@contextmanager
def allowing(allow_import: list[str] | None, typed: "Layer | None" = None) -> Iterator[None]:
    """A hint to resume that is printed inside repeats what this command may import."""
    from rlsuite.training import hints
    from rlsuite.training.imports import allowed_by

    with hints.allowing(allowed_by(typed or {}, allow_import or ())):
        yield


@dataclass(frozen=True)
class Training:
    """The options of every `train` command."""

    algo: options.Algo = None
    steps: options.Steps = None
    seed: options.Seed = None
    seeds: options.Seeds = None
    workers: options.Workers = None
    device: options.Device = None
    config: options.ConfigFile = None
    assignments: options.Assignments = None
    out: options.Out = None
    allow_import: options.AllowImport = None
    as_json: options.Json = False

    @property
    def is_batch(self) -> bool:
        return self.seeds is not None or "," in (self.algo or "")

    def run(self, own: "Layer", train: "Callable[..., Outcome] | None" = None) -> None:
        """Train with a command's `own` settings, and show the result."""
        flags = given(algo=self.algo, steps=self.steps, seed=self.seed, device=self.device)
        if self.workers is not None and not self.is_batch:
            raise BadParameter(
                "--workers trains several runs side by side, so it needs --seeds or several "
                "algorithms. For copies of the env in one run, use --set n_envs=N."
            )
        with console.working() as progress:
            from rlsuite.scenarios import runs
            from rlsuite.training.config import merge, parse_assignments

            settings = merge(flags, own, parse_assignments(self.assignments or ()))
            if for_tuning := settings.keys() & {"search", "study"}:
                raise BadParameter(f"--set {min(for_tuning)}: only `rlsuite tune` uses this.")
            if self.is_batch:
                from rlsuite.tuning.batches import train_many

                algos = algorithms_in(settings.pop("algo", ""))
                seeds = _seeds(self.seeds)
                train = partial(train_many, algos=algos, seeds=seeds, workers=self.workers)
            train = partial(train or runs.train, config=self.config, out=self.out)
            with allowing(self.allow_import, settings):
                outcome = train(settings, allow_import=self.allow_import or (), progress=progress)
        console.show(outcome.result, outcome.summary, self.as_json, outcome.picture)


def trains(**helps: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command `Training`'s options, as its first argument. `helps` reword some of them."""

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        _, *own = inspect.signature(function).parameters.values()
        shared = dict(inspect.signature(Training).parameters)
        for name, text in helps.items():
            kind: Any = get_args(shared[name].annotation)[0]
            shared[name] = shared[name].replace(annotation=Annotated[kind, Option(help=text)])
        parameters = [*own, *shared.values()]

        def command(**values: Any) -> None:
            function(Training(**{name: values.pop(name) for name in shared}), **values)

        command.__name__, command.__doc__ = function.__name__, function.__doc__
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return decorate


def load_run(run: Path, allow_import: list[str] | None, **chosen: object) -> "Experiment":
    with console.working(), allowing(allow_import):
        from rlsuite.scenarios import runs

        return runs.load(run, allow_import=allow_import or (), only_to_act=True, **given(**chosen))
