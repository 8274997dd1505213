"""The dynamics: a batch of conversations, the partner's answers, and when each one ends."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from rlsuite.core.documents import Schema
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.dialogue.corpus import DEFAULT, Part, load_corpus
from rlsuite.envs.dialogue.rewards import DEFAULT_REWARDS, RewardModel
from rlsuite.envs.dialogue.words import Ending, ending

if TYPE_CHECKING:
    from rlsuite.networks.language.chat_model import ChatModel

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REPLY_CHARACTERS = 2000


class Options(Schema):
    """The env's arguments. `DialogueEnv` describes them."""

    corpus: str | Path | list[list[str]] = DEFAULT
    part: Part = "train"
    partner: str | Path | Callable[[list[str]], str] = DEFAULT_MODEL
    rewards: Mapping[str, object] = DEFAULT_REWARDS
    normalize: bool = True
    scorer: str | Path | None = None
    backward: str | Path | None = None
    max_turns: int = Field(default=20, ge=1, le=1000)
    device: str = "auto"
    render_mode: Literal["ansi"] | None = None


def one_line(text: object, speaker: str) -> str:
    if not isinstance(text, str):
        raise InputError(f"{speaker} must be text, not {type(text).__name__}.")
    if len(text) > REPLY_CHARACTERS:
        raise InputError(f"{speaker} is longer than the limit of {REPLY_CHARACTERS:,} characters.")
    return " ".join(text.encode(errors="replace").decode().split())


class Chat:
    """One conversation. `turns` begins with the opener."""

    def __init__(self, *opening: str) -> None:
        self.turns = [one_line(turn, "An opener") for turn in opening]
        self._opening = len(opening)
        self.ending: Ending | None = None

    def add(self, reply: str) -> None:
        self.ending = ending(self.turns, reply)
        self.turns.append(reply)

    def __len__(self) -> int:
        """The turns after the opening, with the one that ended it."""
        return len(self.turns) - self._opening

    def transcript(self) -> str:
        lines = [f"{'AB'[index % 2]}: {turn}" for index, turn in enumerate(self.turns)]
        return "\n".join([*lines, f"({self.ending})"] if self.ending else lines)


class DialogueSimulator:
    """What the conversations of one env share: the corpus, the rewards and the partner."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.corpus = load_corpus(options.corpus)
        self.reward_model = RewardModel(
            options.rewards, self.corpus, self._model_scores, options.normalize
        )
        self._device = options.device

    def prefer_device(self, device: str) -> None:
        """Place the frozen models there, unless the options name a device of their own."""
        if self.options.device == "auto":
            self._device = device

    def model(self, name: str | Path) -> "ChatModel":
        from rlsuite.networks.language.chat_model import frozen_model

        return frozen_model(str(name), self._device)

    def _model_scores(
        self, names: Collection[str], conversations: Sequence[Sequence[str]], replies: Sequence[str]
    ) -> dict[str, Array]:
        from rlsuite.envs.dialogue.scorers import Scorers

        forward, fitted = self.model(self.options.scorer or DEFAULT_MODEL), self.options.backward
        scorers = Scorers(forward, self.model(fitted) if fitted else forward, bool(fitted))
        return scorers(names, conversations, replies)

    def begin(self, random: np.random.Generator) -> Chat:
        openers = self.corpus.openers(self.options.part)
        return Chat(openers[random.integers(len(openers))])

    def is_over(self, chat: Chat) -> bool:
        return chat.ending is not None or len(chat) >= self.options.max_turns

    def advance(self, chats: Sequence[Chat], replies: Sequence[str]) -> None:
        """Add each reply, and the partner's answer to it."""
        partner = self.options.partner
        for chat, reply in zip(chats, replies, strict=True):
            chat.add(reply)
        waiting = [chat for chat in chats if not self.is_over(chat)]
        if partner == "self" or not waiting:
            return
        if callable(partner):
            answers = [partner(list(chat.turns)) for chat in waiting]
        else:
            answers = self.model(partner).reply([chat.turns for chat in waiting])
        for chat, answer in zip(waiting, answers, strict=True):
            chat.add(one_line(answer, "The partner's reply"))

    def step(
        self, chats: Sequence[Chat], actions: Sequence[object]
    ) -> tuple[Array, dict[str, Array]]:
        """Score the replies and advance. Returns the rewards, and their terms."""
        replies = [one_line(action, "A reply") for action in actions]
        terms = self.reward_model.terms([tuple(chat.turns) for chat in chats], replies)
        self.advance(chats, replies)
        return self.reward_model.total(terms), terms
