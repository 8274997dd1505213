"""The one env driver: seeding, autoreset and time limits, for the single env and the vector env."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.core.linking import link

Info = dict[str, Any]
Member = Any
"""One or a batch of a space's members, whose type the space decides at run time."""
Space = gym.Space[Member]

_NEXT_STEP, SAME_STEP, _DISABLED = range(3)
_MODES = (AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP, AutoresetMode.DISABLED)
UNLIMITED = 2**62


class Episodes(NamedTuple):
    """[N] each. A copy is `live` until the driver has seen its episode end."""

    elapsed: Array
    live: Array
    terminated: Array
    truncated: Array


def _new_episodes(count: int) -> Episodes:
    terminated, truncated = np.zeros((2, count), bool)
    return Episodes(np.zeros(count, np.int64), np.ones(count, bool), terminated, truncated)


def _restart(episodes: Episodes, copies: int | Array) -> None:
    episodes.elapsed[copies] = 0
    episodes.live[copies] = True
    episodes.terminated[copies] = episodes.truncated[copies] = False


def settle(
    episodes: Episodes, limit: int, mode: int, terminated: Array, truncated: Array, restarts: Array
) -> int:
    """Count a step and fill its flags. List the copies to reset, and return how many they are."""
    for copy in range(len(restarts)):  # by itself, so that it is vectorised
        episodes.elapsed[copy] += episodes.live[copy]
        terminated[copy] = episodes.terminated[copy]
        truncated[copy] = episodes.truncated[copy] | (episodes.elapsed[copy] >= limit)
    count = 0
    for copy in range(len(restarts)):
        if not terminated[copy] | truncated[copy]:
            continue
        was_live = episodes.live[copy]
        if mode == _DISABLED or (mode == _NEXT_STEP and was_live):
            episodes.live[copy] = False
            episodes.truncated[copy] = truncated[copy]
            continue
        if not was_live:
            terminated[copy] = truncated[copy] = False
        _restart(episodes, copy)
        restarts[count] = copy
        count += 1
    return count


@functools.cache
def _compiled_settle() -> Callable[..., int]:
    episodes = _new_episodes(1)
    return link(settle, episodes, 0, 0, episodes.live, episodes.live, episodes.elapsed)


def is_inherited(env: object, kind: type, names: Iterable[str]) -> bool:
    """Whether those methods of `env` are still those of `kind`."""
    return all(
        name not in vars(env) and getattr(type(env), name) is getattr(kind, name) for name in names
    )


def _first_row(infos: Info) -> Info:
    return {
        key: _first_row(each) if isinstance(each, dict) else each.tolist()[0]
        for key, each in infos.items()
    }


def _with_masks(infos: Info, copies: Array) -> Info:
    """As Gymnasium batches them: `_key` says which copies have `key`."""
    masked: Info = {f"_{key}": copies for key in infos}
    for key, each in infos.items():
        masked[key] = _with_masks(each, copies) if isinstance(each, dict) else each.copy()
    return masked


class BatchedEnv(gym.Env[Member, Member]):
    """An env that is written for N copies at once. By itself it is the single env, with N = 1.

    A subclass gives the methods up to `render_copy`. `copies` is an array of indices.
    """

    has_masks = False
    Vector: ClassVar[type]
    """The class of the vector env, once this one has been registered."""

    def __init__(
        self, observation_space: Space, action_space: Space, render_mode: str | None = None
    ) -> None:
        modes = self.metadata["render_modes"]
        if render_mode not in (None, *modes):
            raise InputError(f"render_mode: expected one of {modes}, not {render_mode!r}.")
        self.observation_space = observation_space
        self.action_space = action_space
        self.render_mode = render_mode
        self._is_discrete = isinstance(observation_space, gym.spaces.Discrete)
        self.allocate(1)

    def allocate(self, count: int) -> None:
        """Make the state of `count` copies. A subclass adds its own to this."""
        self.every_copy = np.arange(count)
        self.episodes = _new_episodes(count)

    def seed_copy(self, copy: int, seed: int) -> None:
        raise NotImplementedError

    def reset_copies(self, copies: Array) -> None:
        raise NotImplementedError

    def step_copies(self, actions: Member) -> Array:
        """Step the copies that `episodes` has as live, and mark there any that this ends.

        Returns new rewards [N], which are 0 for the rest.
        """
        raise NotImplementedError

    def observe_copies(self, copies: Array) -> Member:
        """A new batch of N observations, of which only those of `copies` need be true."""
        raise NotImplementedError

    def mask_copies(self, copies: Array) -> Array:
        """Likewise the allowed actions, if the env `has_masks`."""
        raise NotImplementedError

    def info_copies(self) -> Info:
        """The `info` of the last step, as arrays [N, ...] by name."""
        return {}

    def render_copy(self, copy: int) -> str | Array:
        raise NotImplementedError

    @classmethod
    def register(cls, env_id: str, max_episode_steps: int | None = None) -> None:
        """Give the single env to `gymnasium.make`, and the vector env to `gymnasium.make_vec`."""
        # Pickle finds a class by its module and its qualified name.
        members = {"__module__": cls.__module__, "__qualname__": f"{cls.__qualname__}.Vector"}
        cls.Vector = type("Vector", (BatchedVectorEnv,), members | {"env_class": cls})
        makers: Info = {"entry_point": cls, "vector_entry_point": cls.Vector}
        gym.register(env_id, max_episode_steps=max_episode_steps, **makers)

    def _observation(self) -> Member:
        observations = self.observe_copies(self.every_copy)
        return observations.item() if self._is_discrete else observations[0]

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        if seed is not None:
            super().reset(seed=seed)
            self.seed_copy(0, seed)
        _restart(self.episodes, 0)
        self.reset_copies(self.every_copy)
        return self._observation(), {}

    def step(self, action: Member) -> tuple[Member, float, bool, bool, Info]:
        """`gymnasium.make` adds any time limit."""
        reward = self.step_copies([action]).item()
        terminated = self.episodes.terminated.item()
        truncated = self.episodes.truncated.item()
        info = _first_row(self.info_copies())
        self.episodes.live[0] = not (terminated or truncated)
        return self._observation(), reward, terminated, truncated, info

    @property
    def action_masks(self) -> Callable[[], Array]:
        """A method that says which actions are allowed. An env without masks lacks it."""
        if not self.has_masks:
            raise AttributeError(f"{type(self).__name__} has no action masks.")
        return lambda: self.mask_copies(self.every_copy)[0]

    def render(self) -> Member:
        return self.render_copy(0) if self.render_mode else None


Batch = TypeVar("Batch", bound=BatchedEnv)


class BatchedVectorEnv(VectorEnv[Member, Member, Array], Generic[Batch]):
    """`num_envs` copies of `env_class`, whose other arguments it takes. `batch` holds them all.

    After `reset(seed=s)`, copy i behaves as a single env reset with seed s + i. All three autoreset
    modes work, and so does the `reset_mask` option. A copy that waits for a reset is not stepped.
    """

    env_class: Callable[..., Batch]
    supports_reset_mask = True

    def __init__(
        self,
        num_envs: int = 1,
        *,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **arguments: object,
    ) -> None:
        self.batch = batch = self.env_class(**arguments)
        batch.allocate(num_envs)
        self.num_envs = num_envs
        self.render_mode = batch.render_mode
        self.metadata = {**batch.metadata, "autoreset_mode": AutoresetMode(autoreset_mode)}
        self.single_observation_space = batch.observation_space
        self.single_action_space = batch.action_space
        self.observation_space = batch_space(batch.observation_space, num_envs)
        self.action_space = batch_space(batch.action_space, num_envs)
        steps = max_episode_steps or 0
        self.time_limit = int(min(steps, UNLIMITED)) if steps > 0 else UNLIMITED
        self._mode = _MODES.index(self.metadata["autoreset_mode"])
        self._restarts = np.zeros(num_envs, np.int64)
        if hasattr(batch, "get_state") and hasattr(batch, "set_state"):
            self.get_state = batch.get_state
            self.set_state = batch.set_state

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Member, Info]:
        batch = self.batch
        if isinstance(seed, int):
            super().reset(seed=seed)
            seed = range(seed, seed + self.num_envs)
        chosen = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs)), bool)
        copies = batch.every_copy[chosen]
        for copy, own_seed in enumerate(seed or ()):
            if chosen[copy] and own_seed is not None:
                batch.seed_copy(copy, own_seed)
        _restart(batch.episodes, copies)
        batch.reset_copies(copies)
        return batch.observe_copies(batch.every_copy), {}

    def step(self, actions: Member) -> tuple[Member, Array, Array, Array, Info]:
        batch = self.batch
        rewards = batch.step_copies(actions)
        if infos := batch.info_copies():
            infos = _with_masks(infos, batch.episodes.live.copy())
        terminated = np.empty(self.num_envs, bool)
        truncated = np.empty(self.num_envs, bool)
        count = _compiled_settle()(
            batch.episodes, self.time_limit, self._mode, terminated, truncated, self._restarts
        )
        if count:
            copies = self._restarts[:count]
            if self._mode == SAME_STEP:
                infos = infos | self._finals(copies, terminated | truncated, infos)
            batch.reset_copies(copies)
        return batch.observe_copies(batch.every_copy), rewards, terminated, truncated, infos

    def _finals(self, copies: Array, ended: Array, infos: Info) -> Info:
        """What a reset in the same step would hide. There is a row for every copy."""
        seen = self.batch.observe_copies(copies)
        if isinstance(seen, tuple):  # of texts
            seen = np.array(seen, object)
        if self.batch.has_masks:
            infos = infos | {"action_mask": self.batch.mask_copies(copies), "_action_mask": ended}
        return {"final_obs": seen, "_final_obs": ended, "final_info": infos, "_final_info": ended}

    @property
    def action_masks(self) -> Callable[[], Array]:
        """A method that gives [num_envs, actions]. An env without masks lacks it."""
        if not self.batch.has_masks:
            raise AttributeError(f"{type(self).__name__} has no action masks.")
        return lambda: self.batch.mask_copies(self.batch.every_copy)

    def render(self) -> tuple[Member, ...] | None:
        return (
            tuple(map(self.batch.render_copy, range(self.num_envs))) if self.render_mode else None
        )
