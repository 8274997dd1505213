"""The dialogue env as a choice among a few replies, for learners that cannot write."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import SupportsFloat

import gymnasium as gym
import numpy as np

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.dialogue import words
from rlsuite.envs.dialogue.chats import one_line
from rlsuite.envs.dialogue.env import DialogueEnv
from rlsuite.envs.driver import Info, Member

Proposer = Callable[[list[str], int, np.random.Generator], Sequence[str]]
"""From the turns so far, a count and a random generator, to that many replies."""

_TEMPERATURE = 0.7


def features(turns: Sequence[str], reply: str) -> list[float]:
    """Length, a question mark, dullness, overlap with the last turn and with any, and novelty."""
    return [
        min(len(words.words(reply)) / 20, 1),
        "?" in reply,
        words.is_dull(reply),
        words.overlap(turns[-1], reply),
        max(words.overlap(turn, reply) for turn in turns),
        words.novelty(turns, reply),
    ]


class CandidateReplies(gym.Wrapper[Member, Member, str, str], gym.utils.RecordConstructorArgs):
    """An action picks one of `count` replies. The observation has a row of `features` for each.

    `proposer` is "corpus" (human replies from the env's part, at random), a model's name or folder,
    or a function. `info["candidates"]` has the texts on offer.
    """

    def __init__(
        self, env: gym.Env[str, str], count: int = 8, proposer: str | Path | Proposer = "corpus"
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, count=count, proposer=proposer)
        super().__init__(env)
        if not isinstance(env.unwrapped, DialogueEnv) or not 2 <= count <= 1000:
            raise InputError("CandidateReplies needs a dialogue env, and a count from 2 to 1,000.")
        self._dialogue = env.unwrapped
        self._count = count
        self._proposer = proposer
        self.action_space = gym.spaces.Discrete(count)
        self.observation_space = gym.spaces.Box(0, 1, (count, len(features([""], ""))), np.float32)
        self.candidates: list[str] = []

    def _propose(self, turns: list[str]) -> Sequence[str]:
        simulator, random = self._dialogue.simulator, self.np_random
        if callable(self._proposer):
            return self._proposer(turns, self._count, random)
        if self._proposer == "corpus":
            human = simulator.corpus.reply_pairs(simulator.options.part)
            return [human[index].reply for index in random.integers(len(human), size=self._count)]
        from rlsuite.networks.language.sampling import Decoding

        model = simulator.model(self._proposer)
        return model.reply([turns], Decoding(_TEMPERATURE), random, self._count)

    def _offer(self, info: Info) -> tuple[Array, Info]:
        turns = list(self._dialogue.chat.turns)
        self.candidates = [one_line(each, "A candidate") for each in self._propose(turns)]
        if len(self.candidates) != self._count:
            raise InputError(
                f"The proposer gave {len(self.candidates)} replies, not {self._count}."
            )
        rows = np.array([features(turns, each) for each in self.candidates], np.float32)
        return rows, info | {"candidates": self.candidates}

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        return self._offer(self.env.reset(seed=seed, options=options)[1])

    def step(self, action: int) -> tuple[Array, SupportsFloat, bool, bool, Info]:
        if not 0 <= action < self._count:
            raise InputError(f"Expected an action from 0 to {self._count - 1}, not {action}.")
        _, reward, terminated, truncated, info = self.env.step(self.candidates[action])
        observation, info = self._offer(info)
        return observation, reward, terminated, truncated, info
