"""Watching a policy: one episode, as frames of text or as a GIF."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import gymnasium as gym
from PIL import Image

from rlsuite.agents.learner import Learner
from rlsuite.agents.random_state import separate_stream
from rlsuite.core.errors import InputError
from rlsuite.training.env import specs
from rlsuite.training.env import vector as environments
from rlsuite.training.env.layers import Env, ResetOutcome, StepOutcome, Wrapper
from rlsuite.training.env.space_parts import Member
from rlsuite.training.evaluation import episodes as evaluation
from rlsuite.training.experiment import Experiment
from rlsuite.training.store.storage import replacing

MAX_FRAMES = 500


@runtime_checkable
class ShowsEpisodes(Protocol):
    """A yardstick for which stepping the env and rendering it will not do."""

    def frames(self, learner: Learner, greedy: bool) -> Iterator[str]:
        """One episode as text."""


class _Film(Wrapper):
    """Renders after every reset and step, so the last frame is taken before the env restarts."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.frames: list[Member] = []

    def reset(self, **arguments: Any) -> ResetOutcome:
        outcome = super().reset(**arguments)
        self.frames.append(self.render())
        return outcome

    def step(self, action: Member) -> StepOutcome:
        outcome = super().step(action)
        self.frames.append(self.render())
        return outcome


def frames(experiment: Experiment, render_mode: str) -> Iterator[Member]:
    """The first `MAX_FRAMES` steps of one episode, rendered as `ansi` or `rgb_array`."""
    if render_mode == "ansi" and isinstance(experiment.yardstick, ShowsEpisodes):
        yield from experiment.yardstick.frames(experiment.learner, experiment.greedy)
        return
    config, seed = experiment.config, experiment.config.seed_for("test")
    spec = specs.find_spec(config.env)
    modes = experiment.env.get_attr("metadata")[0].get("render_modes", ())
    if render_mode not in modes:
        ways = {"ansi": " Leave out --gif.", "rgb_array": " Use --gif FILE."}
        other = "".join(ways.get(each, "") for each in modes)
        raise InputError(f"{spec.id} has no render mode {render_mode}.{other}")
    experiment.close()  # the env may allow only one copy
    arguments = config.env_kwargs | {"render_mode": render_mode}
    copy = environments.make_copy(spec, arguments, config.wrapping)
    film = _Film(copy.env)
    vector = environments.Copies([copy._replace(env=film)])
    env = environments.monitored(vector, spec, config.wrapping)
    act = evaluation.acting(experiment.learner, experiment.greedy)
    try:
        with film, separate_stream(seed):
            steps = evaluation.steps_of(env, act, seed)
            for _, _, dones in islice(steps, MAX_FRAMES):
                yield from film.frames[:-1] if dones[0] else film.frames
                film.frames.clear()
                if dones[0]:
                    return
    except gym.error.DependencyNotInstalled as error:
        raise InputError(f"{spec.id} cannot render: {error}") from None


def write_gif(experiment: Experiment, path: Path) -> None:
    if path.exists():
        raise InputError(f"{path}: already exists. Choose another name.")
    first, *rest = (Image.fromarray(frame).quantize() for frame in frames(experiment, "rgb_array"))
    duration = 200 if len(rest) < 60 else 40
    with replacing(path) as partial:
        first.save(partial, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
