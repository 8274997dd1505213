"""A run's policy as a file for other programs. It acts as the run's result did, or is refused."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from rlsuite.agents.learner import ExportsItsMode, HasGraph, HasOwnFormat, Labelling
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.training.config import Wrapping, wrapper_names
from rlsuite.training.deploy import onnx_export
from rlsuite.training.deploy.held_wrappers import (
    HeldWrappers,
    can_replay_vec_wrappers,
    sort_wrappers,
)
from rlsuite.training.env.action_adapter import ActionAdapter
from rlsuite.training.env.layers import Wrapper
from rlsuite.training.env.space_parts import Member, Space, part_at, parts_of
from rlsuite.training.env.vector import layout_of, vec_wrapper_classes
from rlsuite.training.experiment import Experiment

_ADVICE = (
    "In Python, runs.load_policy acts as the result did. "
    "To export the learner alone, and do the rest yourself, add --bare (in Python, bare=True)."
)


def _are_passive(env: VecEnv, wrapping: Wrapping) -> bool:
    """Of the `vec_wrappers`. A user's may step in where no trial has gone, so only SB3's can be."""
    packages = {kind.__module__.partition(".")[0] for kind, _ in vec_wrapper_classes(wrapping)}
    if packages != {"stable_baselines3"}:
        return False
    return can_replay_vec_wrappers(env, wrapping, wrapping._replace(vec_wrappers=()))


class _Surroundings:
    """What lies between a run's learner and its env, and what of it each format cannot hold."""

    def __init__(self, experiment: Experiment) -> None:
        config, learner = experiment.config, experiment.learner
        wrapping, env = config.wrapping, experiment.env
        if wrapping.wrappers or wrapping.vec_wrappers:
            env = experiment.envs.one()
        self.layout = layout = layout_of(env)
        wrappers = sort_wrappers(env, wrapping, learner.uses_masks)
        self.held: list[Wrapper] = []
        if wrappers.held and layout.bare is not None:
            self.held = HeldWrappers(layout.bare, wrappers.held).layers

        self.beyond_onnx: list[str] = []
        if wrappers.needs_left:
            self.beyond_onnx.append(f"its wrappers ({wrapper_names(wrappers.left)})")
        elif any(type(each) not in onnx_export.KNOWN_WRAPPERS for each in self.held):
            self.beyond_onnx.append(f"its wrappers ({wrapper_names(wrappers.held)})")
        if wrapping.vec_wrappers and not _are_passive(env, wrapping):
            self.beyond_onnx.append(f"its vec_wrappers ({wrapper_names(wrapping.vec_wrappers)})")
        if layout.observations.reads_sentences:
            self.beyond_onnx.append("the reading of its observations' text")

        self.only_in_onnx: list[str] = []
        if self.held:
            self.only_in_onnx.append(f"its wrappers ({wrapper_names(wrappers.held)})")
        if wrapping.frame_stack > 1:
            self.only_in_onnx.append("the stacking of its frames")
        if learner.uses_masks and learner.abilities.masks == "optional":
            self.only_in_onnx.append("its action masks, which SB3's own classes ignore")
        if layout.observations.flattens and not isinstance(learner, Labelling):
            self.only_in_onnx.append("the flattening of its observations")
        if layout.actions.changes and not isinstance(learner, Labelling):
            self.only_in_onnx.append("the conversion of its actions")


def _refusal(path: Path, missing: Sequence[str], advice: str = "") -> InputError:
    return InputError(
        f"{path.name} would not act as the run did: it cannot hold {' or '.join(missing)}. "
        f"{advice}{_ADVICE}"
    )


def _onnx_model(experiment: Experiment, path: Path, bare: bool) -> onnx_export.Model:
    onnx_export.require_onnx()
    if not isinstance(experiment.learner, HasGraph):
        raise InputError(
            f"{experiment.config.algo} cannot be exported as ONNX, since it has no `graph` method."
        )
    graph, env = experiment.learner.graph(experiment.greedy), experiment.env
    if not experiment.greedy and "noise" not in graph.inputs:
        raise InputError("This run's policy samples, so its graph needs the input `noise`.")
    if experiment.learner.uses_masks and "action_masks" not in graph.inputs:
        raise InputError("This run keeps to masks, so its graph needs the input `action_masks`.")
    if isinstance(env.action_space, spaces.Box):
        graph = graph.clipped(env.action_space)
    if bare:
        unchanged = ActionAdapter(env.action_space, adapt=False)
        return onnx_export.Model(graph, env.observation_space, unchanged)
    around = _Surroundings(experiment)
    if around.beyond_onnx:
        raise _refusal(path, around.beyond_onnx)
    layout, held = around.layout, around.held
    action_wrappers = [each for each in held if isinstance(each, gym.ActionWrapper)]
    return onnx_export.Model(
        graph,
        held[0].env.observation_space if held else layout.observations.own,
        layout.actions,
        flattens=layout.observations.flattens or len(action_wrappers) < len(held),
        frames=experiment.config.frame_stack,
        wrappers=action_wrappers,
    )


def _numbers(space: Space, value: Member) -> Array:
    return np.concatenate([np.ravel(part_at(value, place)) for place in parts_of(space)])


def _write_own_format(
    learner: HasOwnFormat, experiment: Experiment, path: Path, bare: bool
) -> None:
    if isinstance(learner, ExportsItsMode):
        learner.export_with_mode(path, experiment.greedy)
        return
    if bare or not isinstance(learner, Labelling):
        learner.export(path)
        return
    layout = layout_of(experiment.env)
    observations, actions = layout.observations, layout.actions

    def observation_label(seen: Member) -> Member:
        if not observations.flattens:
            return seen
        return _numbers(observations.own, spaces.unflatten(observations.own, np.array(seen)))

    learner.export_with_labels(
        path, observation_label, lambda action: _numbers(actions.own, actions(action))
    )


def default_name(experiment: Experiment, onnx: bool) -> str:
    learner = experiment.learner
    return learner.export_name if isinstance(learner, HasOwnFormat) and not onnx else "model.onnx"


def export(experiment: Experiment, path: Path, bare: bool = False) -> list[Path]:
    """ONNX if `path` ends in .onnx, and else the learner's own format. Returns what it wrote.

    A `bare` export is the learner alone, in the spaces that it learned in.
    """
    if path.exists():
        raise InputError(f"{path}: already exists. Choose another name with --out.")
    if path.suffix.lower() == ".onnx":
        model = _onnx_model(experiment, path, bare)
        path.parent.mkdir(parents=True, exist_ok=True)
        onnx_export.write_onnx(model, path)
        return [path]
    learner = experiment.learner
    if not isinstance(learner, HasOwnFormat):
        raise InputError(f"{path}: {experiment.config.algo} has no format of its own. Use .onnx.")
    own = Path(learner.export_name).suffix
    if own and path.suffix.lower() not in ("", own):
        raise InputError(f"{path}: this run exports as {own} or as .onnx.")
    if not bare:
        around = _Surroundings(experiment)
        if around.beyond_onnx:
            raise _refusal(path, around.beyond_onnx)
        if around.only_in_onnx:
            raise _refusal(path, around.only_in_onnx, "Use --format onnx, which can. ")
    path.parent.mkdir(parents=True, exist_ok=True)
    # A learner may write several files. None appears under its name until all are whole.
    with TemporaryDirectory(dir=path.parent, prefix=".export-") as folder:
        _write_own_format(learner, experiment, Path(folder, path.name), bare)
        written = sorted(Path(folder).iterdir(), key=lambda each: each.name != path.name)
        if taken := [each for each in written if path.with_name(each.name).exists()]:
            raise InputError(f"{path.with_name(taken[0].name)}: already exists.")
        return [each.rename(path.with_name(each.name)) for each in written]
