"""The copies of an env that evaluation plays in, and how many episodes it can afford of them."""

import functools
import logging
from copy import deepcopy
from typing import NamedTuple

from pydantic import JsonValue

from rlsuite.agents.random_state import separate_stream
from rlsuite.agents.vec_env import EpisodeMonitor
from rlsuite.training.config import Config
from rlsuite.training.env import vector as environments
from rlsuite.training.env.single import Copy, Layout
from rlsuite.training.env.specs import find_spec
from rlsuite.training.evaluation import probes
from rlsuite.training.evaluation.episodes import (
    LONGEST_EPISODE,
    Actor,
    Episodes,
    Seeding,
    play_episodes,
)

_MOST_COPIES = 10
_MOST_NATIVE_COPIES = 1000
_LONGEST_TIME_LIMIT = 1_000_000
"""A longer one only stands for none."""
_LONGEST_PROBE = 50_000


class _Habits(NamedTuple):
    seeding: Seeding
    needs_every_seed: bool = False
    """Whether it falls back to one episode of its own when `reset` is given no seed."""


def _with_its_own_sampler(env: EpisodeMonitor) -> EpisodeMonitor:
    """An action space may belong to the env's class, and so be the one that training draws from."""
    env.action_space = deepcopy(env.action_space)
    return env


class EvaluationEnvs:
    """Copies are made when they are first needed, and kept until `close`.

    Where the env allows no second copy, training lends its own, and `has_borrowed` says so.
    """

    def __init__(self, config: Config, training: EpisodeMonitor) -> None:
        self._config, self._training = config, training
        self._spec = find_spec(config.env)
        self.layout: Layout = environments.layout_of(training)
        self._is_native = not isinstance(training.unwrapped, environments.Copies)
        self._native: dict[int, EpisodeMonitor] = {}
        self._copies: list[Copy] = []
        self._can_grow = True
        self._has_only_one = False
        self._must_borrow = False
        self.has_borrowed = False
        self.steps_played = 0

    def with_arguments(self, **changes: JsonValue) -> "EvaluationEnvs":
        """Copies of their own, with `changes` to `env_kwargs`."""
        arguments = self._config.env_kwargs | changes
        config = self._config.model_copy(update={"env_kwargs": arguments})
        return EvaluationEnvs(config, self._training)

    def _grow(self, count: int) -> None:
        config = self._config
        like = None if config.train_env_kwargs else self.layout
        while self._can_grow and len(self._copies) < count:
            try:
                with separate_stream(len(self._copies)):  # a constructor may seed the generators
                    made = environments.make_copy(
                        self._spec, config.env_kwargs, config.wrapping, like
                    )
            except Exception:  # training's copy was made just so, so the env allows no more
                if not self._copies and (config.train_env_kwargs or config.n_envs > 1):
                    raise
                self._can_grow = False
                self._must_borrow = not self._copies
            else:
                self._copies.append(made)

    def _over(self, copies: list[Copy]) -> EpisodeMonitor:
        vector = environments.Copies(copies)
        return _with_its_own_sampler(
            environments.monitored(vector, self._spec, self._config.wrapping)
        )

    def _new_native(self, count: int) -> EpisodeMonitor:
        config = self._config
        env = environments.make_env(config.env, config.env_kwargs, count, 1.0, config.wrapping)
        return _with_its_own_sampler(env)

    def _env(self, count: int) -> EpisodeMonitor:
        """A vector env of up to `count` copies."""
        if self._has_only_one:
            count = 1
        if self._is_native:
            count = min(count, _MOST_NATIVE_COPIES)
            if count not in self._native:
                self._native[count] = self._new_native(count)
            return self._native[count]
        self._grow(min(count, _MOST_COPIES))
        if not self._must_borrow:
            return self._over(self._copies[:count])
        self.has_borrowed = True
        lent = self._training.unwrapped
        assert isinstance(lent, environments.Copies)
        return self._over([Copy(lent.envs[0], lent.layout)])

    def one(self) -> EpisodeMonitor:
        """A vector env of one copy. The caller does not close it."""
        return self._env(1)

    def _twin(self) -> EpisodeMonitor | None:
        """A copy beside `one`'s, which has yet to play."""
        if self._is_native:
            self._native[0] = self._new_native(1)  # so that it is closed with the others
            return self._native[0]
        self._grow(2)
        return self._over(self._copies[1:2]) if len(self._copies) > 1 else None

    def _play_one_copy_only(self) -> None:
        """For copies that change each other's episodes. The one is training's, if it has one."""
        self._has_only_one = True
        if self._config.n_envs == 1 and not (self._config.train_env_kwargs or self._is_native):
            self._must_borrow = self.has_borrowed = True
            return
        logging.getLogger("rlsuite").warning(
            "Copies of %s change each other's episodes. That is harmless if they share only a "
            "random generator. If they share a simulator, train with n_envs: 1 and no "
            "train_env_kwargs.",
            self._spec.id,
        )

    @functools.cached_property
    def _habits(self) -> _Habits:
        env = self.one()
        if not self.layout.has_users_code:
            return _Habits("seeded" if probes.differs_by_seed(env) else "fixed")
        trials = probes.trial_traces(env)
        twin = self._twin()
        if not probes.is_repeatable(trials):
            is_self_seeded = twin is not None and probes.plays_the_same_series(twin, trials)
            return _Habits("self-seeded" if is_self_seeded else "unseeded")
        seeded, following = probes.variety(env, trials)
        if twin is not None and probes.is_disturbed(env, twin, trials):
            self._play_one_copy_only()
        if len(seeded) > 1:
            return _Habits("seeded", needs_every_seed=len(following) == 1)
        if len(following) > 1:
            return _Habits("unseeded")
        return _Habits("fixed" if seeded == following else "self-seeded")

    @functools.cached_property
    def limit(self) -> int:
        """Where an episode is cut. It is the same for every policy, so that scores compare.

        It is past the env's time limit. Without one, it is past the end of a random episode.
        """
        own = environments.layout_of(self.one()).time_limit
        if own is not None and 0 < own <= _LONGEST_TIME_LIMIT:
            return max(own, LONGEST_EPISODE)
        if not (self.layout.has_users_code or self._spec.namespace == "rlsuite"):
            return LONGEST_EPISODE
        most = max(_LONGEST_PROBE, self._config.steps // 4)
        return max(2 * (probes.length_at_random(self.one(), most) or 0), LONGEST_EPISODE)

    def play(self, act: Actor, count: int, seed: int, gamma: float = 1.0) -> Episodes:
        habits, limit = self._habits, self.limit
        if habits.seeding == "self-seeded":
            # Copies would repeat each other, and one that has played is further on in the series.
            self.close()
            env = self.one()
        else:
            env = self._env(count)
        played = play_episodes(
            env, act, count, seed, gamma, limit=limit, seed_each=habits.needs_every_seed
        )
        self.steps_played += int(played.lengths.sum())
        return played._replace(seeding=habits.seeding)

    def _surely_fit(self, count: int, steps: int) -> bool:
        own = environments.layout_of(self.one()).time_limit
        return own is not None and 0 < own * count <= steps

    def affordable(self, act: Actor, most: int, steps: int) -> int:
        """How many episodes fit in `steps`, up to `most`. It may be none.

        Their length is judged from one episode, whose seed is not among those of any result.
        """
        if self._surely_fit(most, steps):
            return most
        return min(most, steps // int(self.play(act, 1, 0).lengths[0]))

    def play_within(
        self, act: Actor, least: int, most: int, steps: int, seed: int, gamma: float = 1.0
    ) -> Episodes:
        """As many episodes as fit in `steps`, judged by the first `least`."""
        if self._surely_fit(most, steps):
            return self.play(act, most, seed, gamma)
        first = self.play(act, least, seed, gamma)
        count = min(most, int(steps / first.lengths.mean()))
        return self.play(act, count, seed, gamma) if count > least else first

    def close(self) -> None:
        for copy in self._copies:
            copy.env.close()
        for native in self._native.values():
            native.close()
        self._copies, self._native = [], {}
