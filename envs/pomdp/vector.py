"""Many copies of a POMDP, stepped by one kernel call."""

from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode

from rlsuite.core.documents import Schema, validate
from rlsuite.core.kernels import Array
from rlsuite.core.random_streams import random_stream
from rlsuite.envs.native_vector import RestorableVectorEnv
from rlsuite.envs.pomdp import dynamics
from rlsuite.envs.pomdp.reader import load_pomdp


class Options(Schema):
    """The env's arguments. `PomdpEnv` describes them."""

    model: Any = "tiger"
    observation: Literal["last", "with-action", "belief"] = "last"
    expected_rewards: bool = False
    render_mode: Literal["ansi"] | None = None


class PomdpVectorEnv(RestorableVectorEnv):
    """`num_envs` copies of `PomdpEnv`, whose other arguments it takes.

    After `reset(seed=s)`, copy i behaves as a single env reset with seed s + i. All three autoreset
    modes work, and so does the `reset_mask` option.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 2}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        *,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **arguments: Any,
    ) -> None:
        self.options = options = validate(Options, arguments, "POMDP")
        self.model = model = load_pomdp(options.model)
        self._kinds = len(model.observations)
        self._kinds *= len(model.actions) if options.observation == "with-action" else 1
        is_belief, actions = options.observation == "belief", spaces.Discrete(len(model.actions))
        seen = (
            spaces.Box(0, 1, model.start.shape) if is_belief else spaces.Discrete(self._kinds + 1)
        )
        super().__init__(num_envs, autoreset_mode, seen, actions, options.render_mode)
        self._limit = max_episode_steps or -1
        self._filters = is_belief or options.expected_rewards
        self.states, self._elapsed, self._actions, self._seen = np.zeros((4, num_envs), np.int64)
        self._beliefs = np.zeros((num_envs, len(model.start) * self._filters))
        self._streams = self.np_random.integers(2**64, size=num_envs, dtype=np.uint64)

    def _observe(self) -> Array:
        if self.options.observation == "belief":
            return self._beliefs.astype(np.float32)
        seen = self._seen
        if self.options.observation == "with-action":
            seen = seen + self._actions * len(self.model.observations)
        return np.where(self._elapsed, seen, self._kinds)

    def expectation(self, values: Array) -> Array:
        """[N], from [S]: under each copy's belief if it keeps one, or else at its hidden state."""
        return np.asarray(self._beliefs @ values if self._filters else values[self.states])

    def _begin(self, chosen: Array) -> None:
        dynamics.begin(self.model.start, chosen, self._streams, self.states)
        self._elapsed[chosen] = 0
        if self._filters:
            self._beliefs[chosen] = self.model.start

    def _seed(self, copy: int, seed: int) -> None:
        self._streams[copy] = random_stream(seed)

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        actions, model, live = (
            self._whole_numbers(actions),
            self.model,
            self._elapsed != self._limit,
        )
        tables, self._actions[:] = (model.transitions, model.sightings), actions
        self._seen[:], rewards = dynamics.step(
            *tables, model.rewards, self._streams, self.states, self._actions, live
        )
        if self.options.expected_rewards:
            rewards = live * np.einsum(
                "ns,sn->n", self._beliefs, model.expected_rewards[:, actions]
            )
        if self._filters:
            self._beliefs[:] = dynamics.next_beliefs(
                *tables, self._beliefs, self._actions, self._seen
            )
        self._elapsed += live
        ended, infos = live & (self._elapsed == self._limit), {}
        if self._mode is AutoresetMode.NEXT_STEP and not live.all():
            self._begin(~live)
        elif self._mode is AutoresetMode.SAME_STEP and ended.any():
            infos = {"final_obs": self._observe(), "_final_obs": ended}
            self._begin(ended)
        return self._observe(), rewards, np.zeros_like(ended), ended, infos

    def _arrays(self) -> dict[str, Array]:
        history = {"actions": self._actions, "seen": self._seen, "beliefs": self._beliefs}
        return {"states": self.states, "elapsed": self._elapsed, "streams": self._streams} | history

    def set_state(self, saved: dict[str, Any]) -> None:
        if not np.isin(saved["states"], range(len(self.model.states))).all():
            raise ValueError("a saved state is not in this model")
        super().set_state(saved)

    def render(self) -> tuple[Any, ...] | None:
        model, lines = self.model, []
        copies = zip(self.states, self._elapsed, self._actions, self._seen, strict=True)
        for state, elapsed, action, seen in copies:
            step = f"{model.actions[action]}, and observe {model.observations[seen]}"
            lines.append(f"{step if elapsed else 'Begin'} (the state is {model.states[state]})")
        return tuple(lines) if self.render_mode else None
