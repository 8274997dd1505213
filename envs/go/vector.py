"""Many games of Go, stepped together."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from pydantic import Field

from rlsuite.core.documents import Schema, validate
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array, kernel
from rlsuite.core.random_streams import random_stream, uniform
from rlsuite.envs.go import rendering, rules
from rlsuite.envs.go.game import Go
from rlsuite.envs.native_vector import RestorableVectorEnv


class Options(Schema):
    """The env's arguments. `GoEnv` describes them."""

    size: int = Field(default=5, ge=5, le=19)
    komi: float = Field(default=7.5, ge=-361, le=361)
    opponent: Literal["random", "self"] | Callable[[Array, Array], Any] = "random"
    colour: Literal["black", "white", "random"] = "black"
    render_mode: Literal["ansi", "rgb_array"] | None = None


@kernel
def _toss(streams: Array, chosen: Array) -> Array:
    return np.array([chosen[copy] and uniform(streams, copy) < 0.5 for copy in range(len(chosen))])


@kernel
def _take_turns(states: Array, actions: Array, ended: Array, made: Array, movers: Array) -> None:
    if actions.min() < 0 or actions.max() > states[0, rules.SIZE] ** 2:
        raise ValueError("Expected actions from 0 to size².")
    movers[:] = np.where(states[:, rules.TO_PLAY] == rules.BLACK, 1, -1)
    made[:] = rules.play(states, np.where(ended, -1, actions))


@kernel
def _settle(
    states: Array, made: Array, elapsed: Array, limit: int, ended: Array, flags: Array
) -> bool:
    """Fill `flags` [2, N] with who has just terminated or truncated. Says whether any has ended."""
    elapsed += ~ended
    flags[0], flags[1] = ~ended & (~made | rules.are_over(states)), ~ended & (elapsed == limit)
    ended |= flags[0] | flags[1]
    return bool(ended.any())


class GoVectorEnv(RestorableVectorEnv):
    """`num_envs` copies of `GoEnv`, whose other arguments it takes.

    After `reset(seed=s)`, copy i behaves as a single env reset with seed s + i. All three autoreset
    modes work, and so does the `reset_mask` option.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        *,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **arguments: Any,
    ) -> None:
        self.options = options = validate(Options, arguments, "Go")
        self.game = game = Go(options.size, options.komi)
        seen, actions = spaces.Box(0, 1, game.shape), spaces.Discrete(game.points + 1)
        super().__init__(num_envs, autoreset_mode, seen, actions, options.render_mode)
        self._limit = max_episode_steps or -1
        self.states = game.start(num_envs)
        self._elapsed, self._ended = np.zeros(num_envs, np.int64), np.zeros(num_envs, bool)
        self._made, self._movers = np.zeros(num_envs, bool), np.zeros(num_envs, np.int64)
        self._masks = np.ones((num_envs, game.points + 1), bool)
        self._streams = self.np_random.integers(2**64, size=num_envs, dtype=np.uint64)

    def _seed(self, copy: int, seed: int) -> None:
        self._streams[copy] = random_stream(seed)

    def _observe(self) -> Array:
        seen = self.game.observe(self.states)
        self._masks[:, :-1] = seen[..., rules.LEGAL].reshape(self.num_envs, -1)
        return seen

    def _begin(self, chosen: Array) -> None:
        self.states[chosen], self._elapsed[chosen], self._ended[chosen] = self.game.start(), 0, 0
        if (colour := self.options.colour) != "black":
            self._reply(chosen if colour == "white" else _toss(self._streams, chosen))

    def _reply(self, chosen: Array) -> None:
        """The opponent moves in the `chosen` games, unless they are over."""
        opponent, game = self.options.opponent, self.game
        if opponent == "random":
            rules.play_at_random(self.states, self._streams, chosen.astype(np.int64))
        elif callable(opponent):
            for copy in np.flatnonzero(chosen & ~game.is_over(self.states)):
                state = self.states[copy : copy + 1]
                action = opponent(game.observe(state)[0], game.legal(state)[0])
                if not rules.play(state, np.array(action, np.int64).reshape(1))[0]:
                    raise InputError(f"The opponent chose {action}, which is not a legal move.")

    def action_masks(self) -> Array:
        """[num_envs, points + 1]. Passing is always allowed, so that no row is empty."""
        return self._masks.copy()

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        actions, made, movers = self._whole_numbers(actions), self._made, self._movers
        _take_turns(self.states, actions.astype(np.int64), self._ended, made, movers)
        self._reply(made)
        rewards, flags, infos = np.zeros(self.num_envs), np.empty((2, self.num_envs), bool), {}
        if _settle(self.states, made, self._elapsed, self._limit, self._ended, flags):
            over, just_ended = flags[0], flags[0] | flags[1]
            won = np.sign(self.game.scores(self.states[over])) * movers[over]
            rewards[over] = np.where(made[over], won, -1)
            if self._mode is AutoresetMode.NEXT_STEP:
                self._begin(self._ended & ~just_ended)
            elif self._mode is AutoresetMode.SAME_STEP:
                finals = np.zeros(self.observation_space.shape or (), np.float32)
                finals[just_ended] = self.game.observe(self.states[just_ended])
                infos = {"final_obs": finals, "_final_obs": just_ended}
                self._begin(just_ended)
        return self._observe(), rewards, flags[0], flags[1], infos

    def _arrays(self) -> dict[str, Array]:
        episodes = {"elapsed": self._elapsed, "ended": self._ended}
        return {"states": self.states, "streams": self._streams, **episodes}

    def set_state(self, saved: dict[str, Any]) -> None:
        self.game.check(saved["states"])
        super().set_state(saved)
        self._observe()

    def render(self) -> tuple[Any, ...] | None:
        draw = rendering.as_text if self.render_mode == "ansi" else rendering.as_picture
        return tuple(map(draw, self.game.stones(self.states))) if self.render_mode else None
