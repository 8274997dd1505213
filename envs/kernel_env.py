"""Envs whose dynamics are kernels for one copy. docs/compiled-envs.md is the manual."""

import operator
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
from gymnasium import spaces

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array, row_of
from rlsuite.core.linking import Kernel, link, with_kernels
from rlsuite.core.random_streams import random_stream
from rlsuite.envs.driver import BatchedEnv, Info, Member, Space, is_inherited, settle

States = Any
"""An array [N] of the state's dtype, or a named tuple of such arrays."""

_STEPPING = ("step_copies", "step_only", "observe_copies", "info_copies")
_ARRAY_SPACES = (spaces.Discrete, spaces.Box, spaces.MultiDiscrete, spaces.MultiBinary)

# The loops below are compiled with an env's kernels in place of these.
_reset = _step = _write = cast("Kernel", None)


def _reset_loop(constants: object, states: States, streams: Array, copies: Array) -> None:
    """It is called as reset(constants, state, stream)."""
    for copy in copies:
        _reset(constants, row_of(states, copy), streams[copy])


def _step_loop(
    constants: object,
    states: States,
    streams: Array,
    bounds: Array,
    terminated: Array,
    chosen: Array,
    actions: Array,
    rewards: Array,
) -> bool:
    """It is called as step(constants, state, action, stream), and returns (reward, terminated).

    The reward is one number, not an array.
    """
    lowest, highest = bounds[0], bounds[1]
    are_valid = True
    for index in range(actions.size):
        action = actions.flat[index]
        are_valid &= (lowest.flat[index] <= action) & (action <= highest.flat[index])
    for copy in range(len(rewards) if are_valid else 0):
        if chosen[copy]:
            state = row_of(states, copy)
            reward, has_ended = _step(constants, state, actions[copy], streams[copy])
            if isinstance(has_ended, float):
                raise InputError("step must return the reward first, and then True or False.")
            rewards[copy] = reward
            terminated[copy] = has_ended
    return are_valid


def _write_loop(constants: object, states: States, copies: Array, out: Array) -> None:
    """It is called with (constants, state, out), and writes into `out`."""
    for copy in copies:
        row = out[copy : copy + 1] if out.ndim == 1 else out[copy]
        if _write(constants, row_of(states, copy), row) is not None:
            raise InputError("observe and mask must write into `out`, and return nothing.")


def _nothing(constants: object, state: States, out: Array) -> None:
    pass


def _single_step(
    constants: object, states: States, streams: Array, terminated: Array, action: int, out: Array
) -> tuple[object, float, bool]:
    """step(constants, state, action, stream) returns (reward, terminated)."""
    state = row_of(states, 0)
    reward = 0.0
    if not terminated[0]:
        reward, terminated[0] = _step(constants, state, action, streams[0])
    out.flat[0] = 0
    _write(constants, state, out)
    return out.flat[0], float(reward), terminated[0]


def _action_bounds(space: Space) -> tuple[Array, Array]:
    """The lowest and the highest action, as int64 or float64, which is how kernels get them."""
    if isinstance(space, spaces.Box) and space.low.dtype.kind == "f":
        # An action in double precision may lie between a bound and the bound's rounding.
        lowest = np.where(space.low, np.nextafter(space.low, -np.inf), 0)
        highest = np.where(space.high, np.nextafter(space.high, np.inf), 0)
        return lowest.astype(np.float64), highest.astype(np.float64)
    if isinstance(space, spaces.Box):
        return space.low.astype(np.int64), space.high.astype(np.int64)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        start = np.array(space.start, np.int64)
        return start, start + (space.n if isinstance(space, spaces.Discrete) else space.nvec) - 1
    return np.zeros(space.shape or (), np.int64), np.ones(space.shape or (), np.int64)


def _columns(name: str, states: States) -> dict[str, Array]:
    """Views of each field by its path, so that what is saved does not depend on the layout."""
    parts = states._asdict() if hasattr(states, "_fields") else {}
    if not parts and states.dtype.names:
        parts = {field: states[field] for field in states.dtype.names}
    columns = {} if parts else {name: states}
    for field, part in parts.items():
        columns |= _columns(f"{name}/{field}", part)
    return columns


class KernelEnv(BatchedEnv):
    """An env made of functions for one copy, which Numba compiles into loops over all copies.

    Args:
        constants: What all copies share: numbers and arrays, in a tuple or a named tuple.
        state: The dtype of one copy's state, or a named tuple of dtypes. It begins as zeros.
        reset: `(constants, state, stream)` begins an episode.
        step: `(constants, state, action, stream)` returns the reward and whether it terminated.
        observe: `(constants, state, out)` writes into `out`, which is zeros of the space's shape.
            None, if the subclass has its own `observe_copies`.
        mask: `(constants, state, out)` sets the allowed actions in `out`, which is all False.
    """

    def __init__(
        self,
        *,
        constants: object = (),
        state: np.dtype[np.generic] | tuple[object, ...],
        observation_space: Space,
        action_space: Space,
        reset: Kernel,
        step: Kernel,
        observe: Kernel | None,
        mask: Kernel | None = None,
        render_mode: str | None = None,
    ) -> None:
        for space in [action_space, observation_space] if observe else [action_space]:
            if not isinstance(space, _ARRAY_SPACES):
                raise InputError(f"A kernel needs a space of numbers or arrays, not {space}.")
        if mask and not isinstance(action_space, spaces.Discrete):
            raise InputError(f"A mask needs a Discrete action space, not {action_space}.")
        self._constants = constants
        self._state_dtype: Any = state
        self._kernels = {"reset": reset, "step": step, "observe": observe, "mask": mask}
        self.has_masks = self.has_masks or mask is not None
        self._blank = np.zeros(
            observation_space.shape or 1, observation_space.dtype if observe else int
        )
        self._shape = observation_space.shape or ()
        self._single_actions = range(0)
        """Those that the single env takes in one compiled call, if no Python comes between."""
        is_compiled = is_inherited(self, KernelEnv, _STEPPING)
        if is_compiled and self._blank.size and isinstance(action_space, spaces.Discrete):
            self._single_actions = range(action_space.start, action_space.start + action_space.n)
        super().__init__(observation_space, action_space, render_mode)

    def allocate(self, count: int) -> None:
        super().allocate(count)
        dtype = self._state_dtype
        if hasattr(dtype, "_fields"):
            parts = map(np.dtype, dtype)
            self._states = dtype._make(np.zeros((count, *each.shape), each.base) for each in parts)
        else:
            self._states = np.zeros(count, dtype)
        self._streams = self.np_random.integers(2**64, size=(count, 1), dtype=np.uint64)
        self.action_bounds = np.repeat(
            np.array(_action_bounds(self.action_space))[:, None], count, axis=1
        )
        self._unlink()

    @property
    def states(self) -> States:
        return self._states

    @property
    def streams(self) -> Array:
        """[N, 1]: each copy's random stream."""
        return self._streams

    @property
    def constants(self) -> Any:
        return self._constants

    @constants.setter
    def constants(self, constants: object) -> None:
        self._constants = constants
        self._unlink()

    def _unlink(self) -> None:
        for name in vars(self).keys() - self.__getstate__().keys():
            delattr(self, name)

    def __getstate__(self) -> dict[str, object]:
        """All but the compiled loops, which are linked again when they are next needed."""
        return {name: each for name, each in vars(self).items() if not name.startswith("_linked")}

    def _link(
        self, loop: Kernel, fixed: list[Array], *examples: object, **names: str
    ) -> "partial[Any]":
        """`loop` with the kernels of those `names`. It takes only what comes after `fixed`."""
        kernels = {place: cast("Kernel", self._kernels[name]) for place, name in names.items()}
        first = self._constants, self._states, *fixed
        return partial(link(loop, *first, *examples, **kernels), *first)

    @cached_property
    def _linked_reset(self) -> Kernel:
        return self._link(_reset_loop, [self._streams], self.every_copy, _reset="reset")

    @cached_property
    def _linked_step(self) -> Kernel:
        fixed = [self._streams, self.action_bounds, self.episodes.terminated]
        examples = self.episodes.live, self.action_bounds[0], np.zeros(1)
        return self._link(_step_loop, fixed, *examples, _step="step")

    @cached_property
    def _linked_observe(self) -> "partial[None]":
        return self._link(_write_loop, [], self.every_copy, self.blanks(1), _write="observe")

    @cached_property
    def _linked_mask(self) -> Kernel:
        return self._link(_write_loop, [], self.every_copy, np.zeros((1, 1), bool), _write="mask")

    @cached_property
    def _linked_single_step(self) -> Kernel:
        fixed = [self._streams, self.episodes.terminated]
        return self._link(_single_step, fixed, 0, self._blank, _step="step", _write="observe")

    def compiled_loops(self, with_masks: bool) -> dict[str, Kernel] | None:
        """The loops over its copies, for a learner to link into its own. None if any is Python."""
        names = [*_STEPPING, "reset_copies", *(["mask_copies"] if with_masks else [])]
        kernels: dict[str, Any] = self._kernels | ({} if with_masks else {"mask": _nothing})
        if not (is_inherited(self, KernelEnv, names) and all(kernels.values())):
            return None
        return {
            "_reset": with_kernels(_reset_loop, _reset=kernels["reset"]),
            "_step": with_kernels(_step_loop, _step=kernels["step"]),
            "_observe": with_kernels(_write_loop, _write=kernels["observe"]),
            "_mask": with_kernels(_write_loop, _write=kernels["mask"]),
            "_settle": settle,
        }

    def blanks(self, count: int) -> Array:
        return np.zeros((count, *self._shape), self._blank.dtype)

    def out_of_bounds(self, kernel: str) -> InputError:
        message = f"{type(self).__name__}: {kernel} used an index outside an array."
        if "observe" in kernel:
            message += f" An observation has the shape {self._blank.shape}."
        return InputError(message)

    def bad_action(self, actions: Array) -> InputError:
        return InputError(f"An action is outside {self.action_space}: {actions}.")

    def _for_each(self, kernel: str, loop: Kernel, copies: Array, *out: Array) -> None:
        if copies is not self.every_copy:
            copies = self.every_copy.take(copies)  # the loops trust their indices
        try:
            loop(copies, *out)
        except IndexError:
            raise self.out_of_bounds(kernel) from None

    def seed_copy(self, copy: int, seed: int) -> None:
        self._streams[copy] = random_stream(seed)

    def reset_copies(self, copies: Array) -> None:
        self._for_each("reset", self._linked_reset, copies)

    def observe_copies(self, copies: Array) -> Member:
        out = self.blanks(len(self.every_copy))
        self._for_each("observe", self._linked_observe, copies, out)
        return out

    def observations_in(self, states: Array) -> Array:
        """What `observe` makes of any [M] states, where the state is one dtype."""
        states = np.ascontiguousarray(states, self._states.dtype)
        states = states.reshape(len(states), *self._states.shape[1:])
        out = self.blanks(len(states))
        self._linked_observe.func(self._constants, states, np.arange(len(states)), out)
        return out

    def mask_copies(self, copies: Array) -> Array:
        out = np.zeros((len(self.every_copy), spaces.flatdim(self.action_space)), bool)
        self._for_each("mask", self._linked_mask, copies, out)
        return out

    def step_copies(self, actions: Member) -> Array:
        return self.step_only(self.episodes.live, actions)

    def step_only(self, chosen: Array, actions: Member) -> Array:
        """`step_copies` for the copies that are `chosen` [N], as for an opponent's replies."""
        shape, dtype = self.action_bounds.shape[1:], self.action_bounds.dtype
        if chosen is not self.episodes.live:
            chosen = np.array(chosen, bool).reshape(shape[0])
        given = np.asarray(actions)
        if given.shape != shape and given.shape[:1] in (shape[:1], ()):
            with suppress(ValueError):
                given = given.reshape(shape)
        kinds = "biuf" if dtype.kind == "f" else "biu"
        if given.shape != shape or given.dtype.kind not in kinds:
            raise InputError(f"Expected {shape[0]} of {self.action_space}, not {given!r}.")
        rewards = np.zeros(shape[0])
        try:
            are_valid = self._linked_step(chosen, np.ascontiguousarray(given, dtype), rewards)
        except IndexError:
            raise self.out_of_bounds("step") from None
        if not are_valid:
            raise self.bad_action(given)
        return rewards

    def step(self, action: Member) -> tuple[Member, float, bool, bool, Info]:
        actions = self._single_actions
        if not actions or (index := operator.index(action)) not in actions:
            return super().step(action)
        try:
            if self._is_discrete:
                seen, reward, terminated = self._linked_single_step(index, self._blank)
            else:
                seen = self._blank.copy()
                _, reward, terminated = self._linked_single_step(index, seen)
        except IndexError:
            raise self.out_of_bounds("step or observe") from None
        return seen, reward, terminated, False, {}

    def named_arrays(self) -> dict[str, Array]:
        """Views of all that changes as the env runs. A subclass that keeps more adds to these."""
        return (
            {"streams": self._streams} | self.episodes._asdict() | _columns("state", self._states)
        )

    def check_state(self, saved: Mapping[str, Array]) -> None:
        """A subclass refuses here a saved state that would lead a kernel astray."""

    def get_state(self) -> dict[str, Array]:
        """Everything that `set_state` needs to continue exactly from here."""
        return {name: array.copy() for name, array in self.named_arrays().items()}

    def set_state(self, saved: Mapping[str, Array]) -> None:
        arrays = self.named_arrays()
        for name, array in arrays.items():
            if name not in saved or np.shape(saved[name]) != array.shape:
                raise InputError(f"The saved state needs {name!r} with the shape {array.shape}.")
        self.check_state(saved)
        for name, array in arrays.items():
            array[...] = saved[name]
