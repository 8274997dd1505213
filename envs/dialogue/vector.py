"""Many conversations, whose replies are scored and answered in one batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode

from rlsuite.core.documents import validate
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.dialogue.chats import Chat, DialogueSimulator, Options
from rlsuite.envs.dialogue.env import text_spaces
from rlsuite.envs.native_vector import NativeVectorEnv

Texts = tuple[str, ...]


class DialogueVectorEnv(NativeVectorEnv):
    """`num_envs` copies of `DialogueEnv`, whose other arguments it takes.

    After `reset(seed=s)`, copy i behaves as a single env reset with seed s + i. All three autoreset
    modes work, and so does the `reset_mask` option. A finished copy costs nothing while it waits.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        *,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **arguments: Any,
    ) -> None:
        self.simulator = DialogueSimulator(options := validate(Options, arguments, "Dialogue"))
        super().__init__(num_envs, autoreset_mode, *text_spaces(options), options.render_mode)
        self._most_steps = max_episode_steps or -1
        self.chats = [Chat("") for _ in range(num_envs)]
        self._randoms = [np_random()[0] for _ in range(num_envs)]
        self._steps, self._over = np.zeros(num_envs, np.int64), np.ones(num_envs, bool)

    def _observe(self) -> Texts:
        return tuple("\n".join(chat.turns) for chat in self.chats)

    def _begin(self, chosen: Array) -> None:
        for copy in np.flatnonzero(chosen):
            self.chats[copy] = self.simulator.begin(self._randoms[copy])
        self._steps[chosen], self._over[chosen] = 0, False

    def _seed(self, copy: int, seed: int) -> None:
        self._randoms[copy] = np_random(seed)[0]

    def step(self, actions: Sequence[str]) -> tuple[Texts, Array, Array, Array, dict[str, Any]]:
        if isinstance(actions, str) or len(actions) != self.num_envs:
            raise InputError(f"Expected a sequence of {self.num_envs} replies.")
        live, rewards, infos = ~self._over, np.zeros(self.num_envs), {}
        if rows := np.flatnonzero(live).tolist():
            chats = [self.chats[row] for row in rows]
            rewards[rows], terms = self.simulator.step(chats, [actions[row] for row in rows])
            infos = self._infos(live, terms)
        self._steps += live
        terminated = live & [chat.ending is not None for chat in self.chats]
        over = (self._steps == self._most_steps) | [*map(self.simulator.is_over, self.chats)]
        ended = live & over
        self._over |= ended
        if self._mode is AutoresetMode.NEXT_STEP:
            self._begin(~live)
        elif self._mode is AutoresetMode.SAME_STEP and ended.any():
            infos |= {"final_obs": np.array(self._observe(), object), "final_info": dict(infos)}
            infos |= {"_final_obs": ended, "_final_info": ended}
            self._begin(ended)
        return self._observe(), rewards, terminated, ended & ~terminated, infos

    def _infos(self, live: Array, terms: dict[str, Array]) -> dict[str, Any]:
        rewards = {}
        for name, values in terms.items():
            rewards[name], rewards[f"_{name}"] = np.zeros(self.num_envs), live
            rewards[name][live] = values
        endings = np.array([chat.ending or "" for chat in self.chats], object)
        return {"rewards": rewards, "_rewards": live, "ending": endings, "_ending": live}

    def render(self) -> tuple[Any, ...] | None:
        return tuple(chat.transcript() for chat in self.chats) if self.render_mode else None
