"""The folder of a batch of runs. Its plan is written first, so a stop at any moment loses none."""

from pathlib import Path
from typing import Literal

import pydantic

from rlsuite.core.errors import InputError
from rlsuite.training import pipeline
from rlsuite.training.config import Config
from rlsuite.training.report.sharing import relative_to
from rlsuite.training.scenario import find_scenario
from rlsuite.training.store.run_folder import locked, new_folder, sha256
from rlsuite.training.store.storage import partial_of, write_text

MAX_RUNS = 10_000

_PLAN = "batch.json"
# The files of a batch's comparison, each with text that stands near its top in release 0.3.0.
_COMPARISON = {
    "report.html": b"<title>Comparison on ",
    "comparison.csv": b'"method","seeds","iqm",',
    "improvement.csv": b'"method","over","probability",',
    "runs.csv": b'"method","seed","score","run"',
}


class BatchPlan(pydantic.BaseModel):
    """A run for each config on each seed. Input files are named from the batch's folder."""

    format_version: Literal[1]
    configs: list[Config]
    seeds: list[pydantic.NonNegativeInt]
    hashes: dict[str, str]
    """Of the input files, by those names."""


def _input_files(config: Config) -> dict[str, Path]:
    return find_scenario(config).input_files(config.env_kwargs)


def _with_files(config: Config, files: dict[str, str]) -> Config:
    return config.model_copy(update={"env_kwargs": config.env_kwargs | files})


def write_plan(folder: Path, configs: list[Config], seeds: list[int]) -> BatchPlan:
    plan = BatchPlan(format_version=1, configs=[], seeds=seeds, hashes={})
    for config in configs:
        files = _input_files(config)
        names = {key: relative_to(folder, file) for key, file in files.items()}
        plan.hashes |= {names[key]: sha256(file) for key, file in files.items()}
        plan.configs.append(_with_files(config, names))
    write_text(folder / _PLAN, plan.model_dump_json(indent=2))
    return plan


def _is_unborn(folder: Path) -> bool:
    """Whether it holds only what `create` leaves when it is killed part of the way."""
    names = {each.name for each in folder.glob("*")}
    return names - {partial_of(folder / _PLAN).name} == {".lock"}


def create(out: Path | None, configs: list[Config], seeds: list[int]) -> Path:
    """A new batch at `out`, or under `runs/`, with its plan and no run yet."""
    if not (out and _is_unborn(out)):
        out = new_folder(out, f"{configs[0].env_name}-comparison")
    with locked(out, "batch"):
        if not _is_unborn(out):
            raise InputError(f"{out}: another process has taken this folder.")
        write_plan(out, configs, seeds)
    return out


def read_plan(folder: Path) -> BatchPlan | None:
    """None for a folder that is no batch, even if it has some other file of that name."""
    file = folder / _PLAN
    if not file.is_file():
        return None
    try:
        plan = BatchPlan.model_validate_json(file.read_bytes())
    except pydantic.ValidationError:
        if not (folder / ".lock").exists():
            return None
        raise InputError(f"{file}: damaged, or its format needs a newer rlsuite.") from None
    if len(plan.configs) * len(plan.seeds) > MAX_RUNS:
        raise InputError(f"{file}: more than the limit of {MAX_RUNS:,} runs.")
    return plan


def is_batch(folder: Path) -> bool:
    """Whether rlsuite made `folder`, so that a comparison in it is rlsuite's to replace."""
    if read_plan(folder):
        return True
    # Release 0.3.0 wrote no plan. It left a lock, and at most a comparison of its own.
    if not (folder / ".lock").exists():
        return False
    for name, mark in _COMPARISON.items():
        if (folder / name).exists():
            with (folder / name).open("rb") as file:
                if mark not in file.read(1000):
                    return False
    return True


def _located(config: Config, folder: Path, plan: BatchPlan) -> Config:
    """`config` with its input files, which must be as they were, where they are now."""
    files = {}
    for key in _input_files(config):
        name = str(config.env_kwargs[key])
        file = (folder / name).resolve()
        if not file.is_file() or sha256(file) != plan.hashes.get(name):
            raise InputError(f"{file}: missing, or changed since the batch began.")
        files[key] = str(file)
    return _with_files(config, files)


def create_runs(folder: Path, plan: BatchPlan) -> None:
    """Make the folders that are not there yet. The caller holds the batch's lock."""
    for config in plan.configs:
        paths = {seed: folder / f"{config.algo_label}-{seed}" for seed in plan.seeds}
        missing = {seed: path for seed, path in paths.items() if not (path / "run.json").exists()}
        if missing:
            config = _located(config, folder, plan)
        for seed, path in missing.items():
            pipeline.create(config.model_copy(update={"seed": seed}), path)


def remove_comparison(folder: Path) -> None:
    for name in _COMPARISON:
        (folder / name).unlink(missing_ok=True)
