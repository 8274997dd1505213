"""The vector envs that a config asks for."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode
from numpy.random.mtrand import get_bit_generator, set_bit_generator
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecEnv,
    VecEnvWrapper,
    VecFrameStack,
)
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs

from rlsuite.agents.deep.stepping import Step, lean_step
from rlsuite.agents.learner import State
from rlsuite.agents.vec_env import EpisodeMonitor, GymnasiumVecEnv
from rlsuite.core import blame
from rlsuite.core.documents import Document
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.training.config import BARE, Wrapping
from rlsuite.training.env.action_adapter import ActionAdapter, has_choices
from rlsuite.training.env.layers import is_from_a_library
from rlsuite.training.env.masks import MaskSource, unless_ignored
from rlsuite.training.env.observation_adapter import ObservationAdapter
from rlsuite.training.env.single import Copy, Layout, adapt, make_bare, wrap, wrapper_classes
from rlsuite.training.env.specs import check_arguments, find_spec, is_native
from rlsuite.training.parallel.env_pool import EnvPoolVecEnv
from rlsuite.training.parallel.vec_env import ParallelVecEnv, usual_processes

_REFUSALS = (gym.error.Error, AssertionError, AttributeError, KeyError, TypeError, ValueError)


@contextmanager
def _as_bad_input(spec: EnvSpec) -> Iterator[None]:
    """A library's refusal becomes a sentence. An error in a user's env keeps its traceback."""
    try:
        yield
    except InputError:
        raise
    except _REFUSALS as error:
        if spec.namespace != "rlsuite" and not blame.is_ours(error):
            raise
        raise InputError(f"env: cannot make {spec.id}: {error}") from error


def make_copy(
    spec: EnvSpec, arguments: Document, wrapping: Wrapping = BARE, like: Layout | None = None
) -> Copy:
    with _as_bad_input(spec):
        bare = make_bare(spec, arguments)
    try:
        with _as_bad_input(spec):
            return adapt(wrap(bare, wrapping.wrappers), bare, spec.id, wrapping, like)
    except BaseException:
        bare.close()
        raise


def vec_wrapper_classes(wrapping: Wrapping) -> list[tuple[type, Document]]:
    homes = ["stable_baselines3.common.vec_env"]
    return wrapper_classes(wrapping.vec_wrappers, VecEnvWrapper, "vec_wrappers", homes)


def wrap_vector(env: VecEnv, wrapping: Wrapping) -> VecEnv:
    for kind, arguments in vec_wrapper_classes(wrapping):
        env = kind(env, **arguments)
    if wrapping.frame_stack == 1:
        return env
    space = env.observation_space
    parts = space.values() if isinstance(space, spaces.Dict) else [space]
    if not all(isinstance(each, spaces.Box) for each in parts):
        raise InputError(f"frame_stack cannot stack {space}. Add wrappers: [FlattenObservation].")
    return VecFrameStack(env, wrapping.frame_stack)


class Copies(DummyVecEnv):
    """A user's env gets a global NumPy generator of its own.

    So one that calls `np.random.seed` in `reset` cannot make the learner repeat its draws.
    """

    def __init__(self, copies: Sequence[Copy]) -> None:
        super().__init__([lambda env=each.env: env for each in copies])  # type: ignore[misc]
        # Rewards keep their precision, for the monitor.
        self.buf_rews = np.zeros(self.num_envs)  # type: ignore[assignment]
        self.layout = copies[0].layout
        self._generator = np.random.MT19937(0)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        self._generator = np.random.MT19937(seed)
        return super().seed(seed)

    def reset(self) -> VecEnvObs:
        if not self.layout.has_users_code:
            return super().reset()
        learners = self._lend_generator()
        try:
            return super().reset()
        finally:
            set_bit_generator(learners)

    def step_wait(self) -> Step:
        if not self.layout.has_users_code:
            return lean_step(self, self.actions)
        learners = self._lend_generator()
        try:
            return lean_step(self, self.actions)
        finally:
            set_bit_generator(learners)

    def _lend_generator(self) -> np.random.BitGenerator:
        """Returns the one whose place it takes."""
        learners = get_bit_generator()
        set_bit_generator(self._generator)
        return learners


class _ParallelCopies(ParallelVecEnv):
    @property
    def unwrapped(self) -> VecEnv:
        """The `Copies` in this process, which always include the first."""
        return self._own.env


class _PooledCopies(EnvPoolVecEnv):
    def __init__(self, spec: EnvSpec, count: int) -> None:
        super().__init__(spec.id, count)
        self._example = Copies([make_copy(spec, {})])

    @property
    def unwrapped(self) -> VecEnv:
        """One of Gymnasium's, which is never stepped, for those who ask what the env is."""
        return self._example

    def close(self) -> None:
        super().close()
        self._example.close()


def _new_copy(
    classes: list[type], spec: EnvSpec, arguments: Document, wrapping: Wrapping, like: Layout
) -> Copy:
    """To unpickle the wrappers' `classes` is to import their modules, where names are looked up."""
    return make_copy(spec, arguments, wrapping, like)


def _parallel_copies(
    first: Copy, count: int, spec: EnvSpec, arguments: Document, wrapping: Wrapping
) -> VecEnv:
    classes = [kind for kind, _ in wrapper_classes(wrapping.wrappers)]
    make = partial(_new_copy, classes, spec, arguments, wrapping, first.layout._replace(bare=None))
    return _ParallelCopies([lambda: first, *[make] * (count - 1)], join=Copies)


class _Native(GymnasiumVecEnv):
    """An env's own vector form, with nothing between it and the learner."""

    def __init__(self, spec: EnvSpec, arguments: Document, copies: int, wrapping: Wrapping) -> None:
        options = {**arguments, "autoreset_mode": AutoresetMode.SAME_STEP}
        super().__init__(gym.make_vec(spec, copies, **options), np.float64)
        is_users = not is_from_a_library(type(self.env.unwrapped))
        has_masks = self.has_attr("action_masks") and has_choices(self.action_space)
        masks = MaskSource("method", ("action_masks",), 0, is_users) if has_masks else None
        self.layout = Layout(
            observations=ObservationAdapter(self.observation_space, adapt=False),
            actions=ActionAdapter(self.action_space, adapt=False),
            masks=unless_ignored(masks, wrapping.ignores_masks),
            time_limit=arguments.get("max_episode_steps", spec.max_episode_steps),
            has_users_code=is_users,
        )


def _will_do(native: _Native, spec: EnvSpec, arguments: Document, wrapping: Wrapping) -> bool:
    """Single copies are needed for spaces to adapt, and for masks that only they have."""
    if not native.layout.has_users_code or spec.entry_point is None:
        return True
    if ObservationAdapter(native.observation_space).changes:
        return False
    if ActionAdapter(native.action_space, wrapping.action_forms).changes:
        return False
    if native.layout.masks or not has_choices(native.action_space):
        return True
    single = make_copy(spec, arguments)
    single.env.close()
    return single.layout.masks is None


def _make_native(
    spec: EnvSpec, arguments: Document, copies: int, wrapping: Wrapping
) -> VecEnv | None:
    if not is_native(spec) or wrapping.wrappers:
        return None
    with _as_bad_input(spec):
        native = _Native(spec, arguments, copies, wrapping)
    if _will_do(native, spec, arguments, wrapping):
        return native
    native.close()
    return None


def monitored(env: VecEnv, spec: EnvSpec, wrapping: Wrapping, scale: float = 1.0) -> EpisodeMonitor:
    """`env` in the config's `vec_wrappers` and `frame_stack`, and the monitor."""
    with _as_bad_input(spec):
        return EpisodeMonitor(wrap_vector(env, wrapping), scale)


def make_env(
    env_id: str,
    arguments: Document,
    copies: int,
    reward_scale: float = 1.0,
    wrapping: Wrapping = BARE,
    may_spread: bool = False,
) -> EpisodeMonitor:
    """If it `may_spread`, slow copies move to other processes."""
    spec = find_spec(env_id)
    check_arguments(spec, arguments)
    env = _make_native(spec, arguments, copies, wrapping)
    if env is None:
        first = make_copy(spec, arguments, wrapping)
        if may_spread and min(copies, usual_processes()) > 1:
            env = _parallel_copies(first, copies, spec, arguments, wrapping)
        else:
            others = [make_copy(spec, arguments, wrapping, first.layout) for _ in range(copies - 1)]
            env = Copies([first, *others])
    return monitored(env, spec, wrapping, reward_scale)


def make_pooled_env(env_id: str, copies: int, scale: float, wrapping: Wrapping) -> EpisodeMonitor:
    spec = find_spec(env_id)
    return monitored(_PooledCopies(spec, copies), spec, wrapping, scale)


def layout_of(env: VecEnv) -> Layout:
    """`env` is from `make_env`."""
    inner = env.unwrapped
    assert isinstance(inner, Copies | _Native)
    return inner.layout


def _layers(env: VecEnv) -> list[Any]:
    """From the outside in."""
    return [env, *_layers(env.venv)] if isinstance(env, VecEnvWrapper) else [env]


def restorable(env: EpisodeMonitor) -> tuple[Any, dict[str, Array]]:
    """The native vector env, if all of its state can be saved, and the stacks of its frames."""
    _, *between, inner = _layers(env)
    is_whole = isinstance(inner, GymnasiumVecEnv) and hasattr(inner.env, "get_state")
    if not is_whole or any(type(each) is not VecFrameStack for each in between):
        return None, {}
    frames: dict[str, Array] = {}
    for depth, layer in enumerate(between):
        stacks = getattr(layer.stacked_obs, "sub_stacked_observations", {"all": layer.stacked_obs})
        frames |= {f"stack_{depth}/{key}": stack.stacked_obs for key, stack in stacks.items()}
    return inner.env, frames


def get_env_state(env: EpisodeMonitor) -> State | None:
    """None, unless the env is a native vector env with `get_state` and `set_state`."""
    native, frames = restorable(env)
    episodes = {"returns": env.returns, "lengths": env.lengths}
    return None if native is None else {"native": native.get_state(), "frames": frames, **episodes}


def set_env_state(env: EpisodeMonitor, state: State) -> None:
    env.reset()  # uses up the seed, which the next reset would otherwise apply
    native, frames = restorable(env)
    native.set_state(state["native"])
    for name, stack in frames.items():
        stack[:] = state["frames"][name]
    env.returns[:], env.lengths[:] = state["returns"], state["lengths"]
