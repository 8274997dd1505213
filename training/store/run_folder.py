"""The folder that holds one run. docs/runs.md describes its files."""

import functools
import hashlib
import importlib.metadata
import itertools
import json
import platform
import re
import shutil
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, Self

import filelock
import pydantic

from rlsuite.core.documents import Document, read_mapping, validate
from rlsuite.core.errors import InputError
from rlsuite.core.text_files import read_text
from rlsuite.training.config import Config
from rlsuite.training.hints import how_to_go_on
from rlsuite.training.store.storage import partial_of, write_text, write_yaml

FORMAT_VERSION = 3

_DOCUMENTS = ("config.yaml", "run.json")
_PACKAGES = (
    *("rlsuite", "stable-baselines3", "sb3-contrib", "gymnasium"),
    *("torch", "transformers", "numpy", "numba"),
)


class _Input(pydantic.BaseModel):
    file: str = pydantic.Field(pattern=r"^[\w-][\w.-]*$")
    sha256: str
    copied: bool = True
    """If not, the config has the file's own path."""


class Manifest(pydantic.BaseModel):
    format_version: int
    created: str = ""
    versions: dict[str, str] = {}
    inputs: dict[str, _Input] = {}
    """By the key of `env_kwargs` that each file stands for."""


@functools.cache
def _versions() -> dict[str, str]:
    packages = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return {"python": platform.python_version(), **packages}


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def safe_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip("-.")[-80:].lstrip(".") or "input"


def _claim(path: Path) -> bool:
    """Make `path` a new run's folder, unless it holds anything. Only one caller can succeed."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        return False
    path.mkdir(parents=True, exist_ok=True)
    try:
        (path / ".lock").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def _taken(path: Path) -> InputError:
    message = f"{path}: already exists, and is never overwritten. Choose another --out."
    if (path / "run.json").exists() or (path / "batch.json").exists():
        message += f" {how_to_go_on(path)}"
    return InputError(message)


def new_folder(path: Path | None, name: str) -> Path:
    """`path`, or a numbered folder of that `name` under `runs/`."""
    if path is None:
        paths = (Path("runs", f"{safe_name(name).lower()}-{each}") for each in itertools.count(1))
        return next(each for each in paths if not each.exists() and _claim(each))
    if not _claim(path):
        raise _taken(path)
    return path


def _is_unborn(path: Path) -> bool:
    """Whether it holds only what `RunFolder.create` leaves when it is killed part of the way."""
    partials = {partial_of(path / name).name: name for name in _DOCUMENTS}
    partials |= {f"{name}.partial": name for name in _DOCUMENTS}  # as 0.3.0 named them
    names = {partials.get(each.name, each.name) for each in path.glob("*")}
    if names == {".lock"}:
        return True
    begun = {".lock", "checkpoints"} <= names <= {".lock", "checkpoints", "inputs", *_DOCUMENTS}
    return begun and not (path / "run.json").exists() and not any(path.glob("checkpoints/*"))


@contextmanager
def locked(folder: Path, kind: str) -> Iterator[None]:
    """Keep other processes out of a run or a study. The lock goes when its process does."""
    # Someone else's folder must not be able to steer our writes to other places.
    if link := next((each for each in folder.rglob("*") if each.is_symlink()), None):
        raise InputError(f"{link}: a {kind} folder cannot hold links.")
    try:
        held = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"{folder}: another process is working on this {kind}.") from None
    with held:
        yield


class RunFolder:
    """An existing run. `config` points at the run's own copies of its input files."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = self._read_manifest()
        file = path / "config.yaml"
        config = validate(Config, read_mapping(file), str(file))
        inputs = self.manifest.inputs.items()
        copies = {key: str(path / "inputs" / each.file) for key, each in inputs if each.copied}
        self.config = config.model_copy(update={"env_kwargs": config.env_kwargs | copies})

    def _read_manifest(self) -> Manifest:
        file = self.path / "run.json"
        if not file.is_file():
            advice = " It was stopped before it began: train it again." * _is_unborn(self.path)
            if inner := min(self.path.glob("*/run.json"), default=None):
                advice = f" Name one of the runs inside it, such as {inner.parent}."
            raise InputError(f"{self.path}: not a run folder: it has no run.json.{advice}")
        try:
            manifest = Manifest.model_validate_json(read_text(file))
        except pydantic.ValidationError as error:
            raise InputError(f"{file}: damaged: {error.errors()[0]['msg']}.") from None
        if manifest.format_version > FORMAT_VERSION:
            raise InputError(f"{file}: format {manifest.format_version} needs a newer rlsuite.")
        return manifest

    def check_inputs(self) -> None:
        for key, stored in self.manifest.inputs.items():
            file = Path(str(self.config.env_kwargs.get(key)))
            if not file.is_file() or sha256(file) != stored.sha256:
                advice = "" if stored.copied else f" If it has moved, set {key} in config.yaml."
                raise InputError(f"{file}: missing, or changed since the run began.{advice}")

    @classmethod
    def create(
        cls,
        path: Path | None,
        config: Config,
        inputs: Mapping[str, Path],
        uncopied: Collection[str],
    ) -> Self:
        """A new run at `path`, or under `runs/`. `inputs` are files that `env_kwargs` names."""
        if not (path and _is_unborn(path)):
            path = new_folder(path, f"{config.env_name}-{config.algo_label}")
        with locked(path, "run"):
            if (path / "run.json").exists():
                raise _taken(path)
            cls._fill(path, config, inputs, uncopied)
        return cls(path)

    @staticmethod
    def _fill(
        path: Path, config: Config, inputs: Mapping[str, Path], uncopied: Collection[str]
    ) -> None:
        (path / "checkpoints").mkdir(exist_ok=True)
        stored, document = {}, config.model_dump(mode="json")
        for key, source in inputs.items():
            name, copied = safe_name(source.name), key not in uncopied
            stored[key] = _Input(file=name, sha256=sha256(source), copied=copied)
            document["env_kwargs"][key] = f"inputs/{name}" if copied else str(source.absolute())
            if copied:
                (path / "inputs").mkdir(exist_ok=True)
                shutil.copyfile(source, path / "inputs" / name)
        write_yaml(path / "config.yaml", document)
        manifest = Manifest(
            format_version=FORMAT_VERSION,
            created=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            versions=_versions(),
            inputs=stored,
        )
        write_text(path / "run.json", manifest.model_dump_json(indent=2))

    def result(self) -> Document:
        """What `evaluation.json` holds, if it is there and whole."""
        try:
            result = json.loads(read_text(self.path / "evaluation.json"))
        except (RecursionError, ValueError):
            return {}
        return result if isinstance(result, dict) and type(result.get("steps")) is int else {}

    def has_reached(self, steps: int) -> bool:
        """Whether it has been trained that far, and evaluated."""
        return bool(self.result().get("steps", 0) >= max(steps, self.config.steps))

    def remove_results_before(self, steps: int) -> None:
        """So that no result or report is left of a shorter run. The caller holds the lock."""
        if self.result().get("steps") != steps:
            (self.path / "evaluation.json").unlink(missing_ok=True)
            (self.path / "report.html").unlink(missing_ok=True)

    def check_length(self, steps: int, done: int) -> None:
        """Refuse a new length that the run, after `done` steps, has passed."""
        if steps < done and steps != self.config.steps:
            raise InputError(f"steps: {steps:,} in all is less than the {done:,} already taken.")

    def set_length(self, steps: int, done: int) -> None:
        """Have a run that has taken `done` steps end at `steps`. The caller holds the lock."""
        if steps == self.config.steps:
            return
        self.check_length(steps, done)
        file = self.path / "config.yaml"
        write_yaml(file, read_mapping(file) | {"steps": steps})
        self.config = self.config.model_copy(update={"steps": steps})

    def checkpoint(self, which: Literal["best", "latest", "previous"]) -> Path:
        return self.path / "checkpoints" / f"{which}.safetensors"
