"""Finding out what an env does with its seeds, by playing a few steps of it at random."""

import hashlib
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs

from rlsuite.agents.random_state import separate_stream
from rlsuite.agents.vec_env import EpisodeMonitor
from rlsuite.training.evaluation.episodes import Transition, at_random, random_actions, steps_of

_STEPS = 32
_SEEDS = 16
"""An env whose episodes differ by one coin toss passes for fixed once in 2¹⁵ times."""
_TRIAL_STEPS = 256
"""Short episodes may agree by chance, so as many are tried as fit in this."""


class Trace(NamedTuple):
    """Hashes of the start of an episode from a seed, and of the next one, which is given none."""

    seeded: bytes
    following: bytes
    steps: int


def _as_bytes(observations: VecEnvObs) -> bytes:
    if isinstance(observations, dict):
        return b"".join(map(_as_bytes, observations.values()))
    return np.asarray(observations).tobytes()


def _opening(env: EpisodeMonitor, between_steps: Callable[[], object]) -> tuple[bytes, int]:
    """A hash and a length. The actions are always the same, so only the env can change them."""
    env.action_space.seed(0)
    digest, steps = hashlib.sha256(_as_bytes(env.reset())), 0
    while steps < _STEPS:
        steps += 1
        between_steps()
        observations, _, dones, infos = env.step(random_actions(env, env.action_space.np_random))
        digest.update(env.exact_rewards.tobytes())
        digest.update(_as_bytes(infos[0]["terminal_observation"] if dones[0] else observations))
        if dones[0]:
            break
    return digest.digest(), steps


def trace(
    env: EpisodeMonitor, seed: int, between_steps: Callable[[], object] = lambda: None
) -> Trace:
    """`env` has one copy."""
    with separate_stream(seed):
        env.seed(seed)
        seeded, steps = _opening(env, between_steps)
        following, more_steps = _opening(env, between_steps)
    return Trace(seeded, following, steps + more_steps)


def trial_traces(env: EpisodeMonitor) -> list[Trace]:
    """From the first few seeds, each used twice running."""
    trials: list[Trace] = []
    for seed in range(_SEEDS):
        trials += [trace(env, seed), trace(env, seed)]
        if sum(each.steps for each in trials) > _TRIAL_STEPS:
            break
    return trials


def is_repeatable(trials: list[Trace]) -> bool:
    return [each.seeded for each in trials[::2]] == [each.seeded for each in trials[1::2]]


def variety(env: EpisodeMonitor, trials: list[Trace]) -> tuple[set[bytes], set[bytes]]:
    """The different seeded episodes, and those that follow. It stops at two of each."""
    seeded = {each.seeded for each in trials}
    following = {each.following for each in trials}
    for seed in range(len(trials) // 2, _SEEDS):
        if len(seeded) > 1 and len(following) > 1:
            break
        latest = trace(env, seed)
        seeded.add(latest.seeded)
        following.add(latest.following)
    return seeded, following


def differs_by_seed(env: EpisodeMonitor) -> bool:
    """The short way, for an env that is known to follow its seed."""
    openings = set()
    for seed in range(_SEEDS):
        with separate_stream(seed):
            env.seed(seed)
            openings.add(_opening(env, lambda: None))
        if len(openings) > 1:
            return True
    return False


def plays_the_same_series(twin: EpisodeMonitor, trials: list[Trace]) -> bool:
    """Whether a new copy gives the same `trials` as another did, though its seeds are others."""
    return all(trace(twin, 1000 + index) == each for index, each in enumerate(trials))


def is_disturbed(env: EpisodeMonitor, twin: EpisodeMonitor, trials: list[Trace]) -> bool:
    """Whether stepping `twin` changes what `env` plays, as when both drive one simulator."""
    twins_steps: Iterator[Transition] = steps_of(twin, at_random, 1000)

    def step_the_twin() -> None:
        with separate_stream(1000):
            next(twins_steps)

    return trace(env, 0, step_the_twin).seeded != trials[0].seeded


def length_at_random(env: EpisodeMonitor, most: int) -> int | None:
    """Of one episode, or None if it has not ended after `most` steps."""
    with separate_stream(0):
        steps = enumerate(islice(steps_of(env, at_random, 0), most), 1)
        return next((length for length, step in steps if step.dones[0]), None)
