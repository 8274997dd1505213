"""`rlsuite/Dialogue-v0`."""

from collections.abc import Sequence

import gymnasium as gym
import numpy as np
from gymnasium.utils.seeding import np_random

from rlsuite.core.documents import validate
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.dialogue.chats import REPLY_CHARACTERS, Chat, DialogueSimulator, Options
from rlsuite.envs.dialogue.spaces import UnicodeText
from rlsuite.envs.driver import BatchedEnv, BatchedVectorEnv, Info


class DialogueEnv(BatchedEnv):
    """Keep a conversation alive, after Li et al. (2016).

    The observation is the conversation, a turn on each line. An action is a reply of up to 2,000
    characters; line breaks in it become spaces. An episode begins with an opener from the corpus,
    or with `options={"opener": text}`. It terminates when either side gives a dull reply or repeats
    an earlier turn, and is truncated after `max_turns` turns.

    `info["rewards"]` has each term before its weight. `info["ending"]` is "dull", "repeat" or "".

    Arguments:
        corpus: "chitchat", a file, or a list of dialogues that are lists of turns.
        part: "train", "validation" or "test": where the openers come from.
        partner: a model's name or folder, which answers greedily; a function from the list of turns
            to a reply; or "self", with which the policy speaks for both sides, a turn each step.
        rewards: by name, a weight, a function of the turns and the reply, or (function, weight).
        normalize: measure each term in standard deviations from the corpus's human replies.
        scorer: the frozen model behind the rewards. Default: SmolLM2-135M-Instruct.
        backward: a model fitted to predict a turn from its reply. Default: `scorer` is asked to.
        max_turns, device, render_mode.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(self, **arguments: object) -> None:
        options = validate(Options, arguments, "Dialogue")
        self.simulator = DialogueSimulator(options)
        self._opener: str | None = None
        self._info: Info = {}
        longest = (options.max_turns + 1) * (REPLY_CHARACTERS + 1)
        super().__init__(UnicodeText(longest), UnicodeText(REPLY_CHARACTERS), options.render_mode)

    def allocate(self, count: int) -> None:
        super().allocate(count)
        self.chats = [Chat("") for _ in range(count)]
        self._randoms = [np_random()[0] for _ in range(count)]

    @property
    def chat(self) -> Chat:
        return self.chats[0]

    def seed_copy(self, copy: int, seed: int) -> None:
        self._randoms[copy] = np_random(seed)[0]
        if copy == 0:  # a wrapper's draws go on from the single env's
            self._np_random = self._randoms[0]

    def reset_copies(self, copies: Array) -> None:
        for copy in copies.tolist():
            if self._opener is None:
                self.chats[copy] = self.simulator.begin(self._randoms[copy])
            else:
                self.chats[copy] = Chat(self._opener)

    def step_copies(self, actions: Sequence[str]) -> Array:
        count = len(self.chats)
        if isinstance(actions, str) or len(actions) != count:
            raise InputError(f"Expected a sequence of {count} replies.")
        live = self.episodes.live.nonzero()[0].tolist()
        if not live:
            self._info = {}
            return np.zeros(count)
        chats = [self.chats[copy] for copy in live]
        rewards, terms = self.simulator.step(chats, [actions[copy] for copy in live])
        for copy, chat in zip(live, chats, strict=True):
            self.episodes.terminated[copy] = chat.ending is not None
            self.episodes.truncated[copy] = not chat.ending and self.simulator.is_over(chat)
        if len(live) < count:
            rewards = np.bincount(live, rewards, count)
            terms = {name: np.bincount(live, each, count) for name, each in terms.items()}
        endings = np.array([chat.ending or "" for chat in self.chats], object)
        self._info = {"rewards": terms, "ending": endings}
        return rewards

    def observe_copies(self, copies: Array) -> tuple[str, ...]:
        return tuple("\n".join(chat.turns) for chat in self.chats)

    def info_copies(self) -> Info:
        return self._info

    def render_copy(self, copy: int) -> str:
        return self.chats[copy].transcript()

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[str, Info]:
        self._opener = (options or {}).get("opener")
        return super().reset(seed=seed)

    def step(self, action: str) -> tuple[str, float, bool, bool, Info]:
        if self.simulator.is_over(self.chat):
            raise gym.error.ResetNeeded("The conversation is over. Call reset.")
        return super().step(action)


class DialogueVectorEnv(BatchedVectorEnv[DialogueEnv]):
    """The replies of all its conversations are scored and answered in one batch."""

    env_class = DialogueEnv

    @property
    def simulator(self) -> DialogueSimulator:
        return self.batch.simulator
