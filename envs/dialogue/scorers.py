"""The three rewards of Li et al. (2016), from frozen models."""

from collections.abc import Collection, Sequence

import numpy as np
import torch

from rlsuite.core.kernels import Array
from rlsuite.envs.dialogue.words import DULL_REPLIES
from rlsuite.networks.language.chat_model import ChatModel
from rlsuite.networks.language.likelihood import Example, batches, log_probabilities, mean_states

_QUESTION = " (Write the message that this was a reply to.)"
_SMALLEST_COSINE = 0.01
_BATCH_REPLIES = 48


def _per_token(model: ChatModel, examples: Sequence[Example]) -> Array:
    lengths = [len(each.reply) for each in examples]
    return np.asarray(log_probabilities(model.network, examples) / lengths)


class Scorers:
    """`forward` predicts the next turn, and `backward` the turn before.

    A `fitted` backward model was trained to do so. Any other is asked to, in words.
    """

    def __init__(self, forward: ChatModel, backward: ChatModel, fitted: bool) -> None:
        self._forward = forward
        self._backward = backward
        self._question = "" if fitted else _QUESTION

    def _reversed(
        self, conversations: Sequence[Sequence[str]], replies: Sequence[str]
    ) -> list[Example]:
        pairs = zip(conversations, replies, strict=True)
        return [self._backward.example([a + self._question], turns[-1]) for turns, a in pairs]

    def _dull(self, replies: Sequence[str]) -> list[Example]:
        return [self._forward.example([a], dull) for a in replies for dull in DULL_REPLIES]

    def forward(self, conversations: Sequence[Sequence[str]], replies: Sequence[str]) -> Array:
        """log P(a | conversation) / length(a)."""
        return _per_token(self._forward, list(map(self._forward.example, conversations, replies)))

    def backward(self, conversations: Sequence[Sequence[str]], replies: Sequence[str]) -> Array:
        """log P_backward(q | a) / length(q), where q is the turn that a answers."""
        return _per_token(self._backward, self._reversed(conversations, replies))

    def ease_of_answering(self, replies: Sequence[str]) -> Array:
        """− mean over dull replies s of log P(s | a) / length(s)."""
        scores = _per_token(self._forward, self._dull(replies))
        return np.asarray(-scores.reshape(len(replies), -1).mean(axis=1))

    def information_flow(
        self, conversations: Sequence[Sequence[str]], replies: Sequence[str]
    ) -> Array:
        """− log cos(h, h′), between a and its speaker's last turn. The first has the opener."""
        texts = [*replies, *(turns[-2:][0] for turns in conversations)]
        states = mean_states(
            self._forward.network,
            [self._forward.prompt([text]) for text in texts],
            self._forward.template.spoken,
        )
        now, before = np.split(states / np.linalg.norm(states, axis=1, keepdims=True), 2)
        return np.asarray(-np.log((now * before).sum(axis=1).clip(_SMALLEST_COSINE, 1)))

    @torch.no_grad()
    def _read_ahead(self, conversations: Sequence[Sequence[str]], replies: Sequence[str]) -> None:
        """Three scores begin by reading the reply alone. A shared trunk does that once."""
        network = self._forward.network
        if network.shares_trunk(self._backward.network):
            examples = [*self._dull(replies), *self._reversed(conversations, replies)]
            alone = [self._forward.prompt([reply]) for reply in replies]
            for _, tree in batches(network, [*(each.inputs for each in examples), *alone]):
                network.read_ahead(tree)

    def _batch(
        self, names: Collection[str], conversations: Sequence[Sequence[str]], replies: Sequence[str]
    ) -> dict[str, Array]:
        scores = {}
        if "coherence" in names:
            scores["coherence"] = self.forward(conversations, replies)
        if "ease_of_answering" in names:
            self._read_ahead(conversations, replies)
            scores["ease_of_answering"] = self.ease_of_answering(replies)
        if "information_flow" in names:
            scores["information_flow"] = self.information_flow(conversations, replies)
        if "coherence" in names or "backward" in names:
            scores["backward"] = self.backward(conversations, replies)
            scores["coherence"] = scores.get("coherence", 0) + scores["backward"]
        return scores

    def __call__(
        self, names: Collection[str], conversations: Sequence[Sequence[str]], replies: Sequence[str]
    ) -> dict[str, Array]:
        """The named rewards of each conversation's reply."""
        parts = [slice(at, at + _BATCH_REPLIES) for at in range(0, len(replies), _BATCH_REPLIES)]
        scored = [self._batch(names, conversations[part], replies[part]) for part in parts]
        return {name: np.concatenate([each[name] for each in scored]) for name in names}
