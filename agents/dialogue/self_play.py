"""Playing conversations, and the policy gradient from them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from rlsuite.agents.dialogue import estimator, phrases
from rlsuite.agents.dialogue.settings import Settings
from rlsuite.core.kernels import Array
from rlsuite.envs.dialogue.chats import Chat, DialogueSimulator
from rlsuite.networks.language.chat_model import ChatModel
from rlsuite.networks.language.likelihood import Example, Places, send_back
from rlsuite.networks.language.sampling import Decoding


@dataclass
class Rollout:
    """Replies in the order of `rewards[live]`: by turn, then by conversation."""

    rewards: Array
    live: Array
    examples: list[Example] = field(default_factory=list)
    conversations: list[tuple[str, ...]] = field(default_factory=list)
    statistics: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))


def _sparse(rows: Sequence[dict[int, float]], like: Tensor) -> Tensor:
    places = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    indices = np.stack([places, np.array([token for row in rows for token in row], np.int64)])
    values = like.new_tensor([cost for row in rows for cost in row.values()])
    return torch.sparse_coo_tensor(
        torch.as_tensor(indices, device=like.device), values, like.shape, check_invariants=False
    )


@dataclass
class SelfPlay:
    """`recent` holds the tokens of earlier updates' replies."""

    policy: ChatModel
    reference: ChatModel
    simulator: DialogueSimulator
    settings: Settings
    random: np.random.Generator
    recent: list[Sequence[int]]

    def _turn(self, chats: Sequence[Chat], only: Collection[str] | None, into: Rollout) -> Array:
        """Draw replies, and go on with each conversation's first. Returns their rewards."""
        settings = self.settings
        reward_model = self.simulator.reward_model
        copies = settings.replies
        decoding = Decoding(settings.temperature, max_tokens=settings.max_reply_tokens)
        samples = self.policy.sample([chat.turns for chat in chats], decoding, self.random, copies)
        replies = [self.policy.text(each) for each in samples]
        conversations = [tuple(chat.turns) for chat in chats for _ in range(copies)]
        terms = reward_model.terms(conversations, replies, only)
        self.simulator.advance(chats, replies[::copies])
        into.examples += [each.example for each in samples]
        into.conversations += conversations
        for name, values in terms.items():
            into.statistics[name] += values.tolist()
        into.statistics["tokens"] += [len(each.example.reply) for each in samples]
        return reward_model.total(terms).reshape(-1, copies)

    def play(self, chats: Sequence[Chat], turns: int, only: Collection[str] | None) -> Rollout:
        """`only` names the reward terms to use, or is None for all."""
        shape = turns, len(chats)
        rollout = Rollout(np.zeros((*shape, self.settings.replies)), np.zeros(shape, bool))
        for turn in range(turns):
            rollout.live[turn] = live = [not self.simulator.is_over(chat) for chat in chats]
            if going := [chat for chat, is_live in zip(chats, live, strict=True) if is_live]:
                rollout.rewards[turn, live] = self._turn(going, only, rollout)
        return rollout

    def _token_costs(self, rollout: Rollout) -> list[list[dict[int, float]]]:
        settings, template = self.settings, self.policy.template
        prices = settings.repeat_penalty, settings.phrase_penalty
        costs = phrases.TokenCosts(self.recent, template.stops, *prices)
        pairs = zip(rollout.conversations, rollout.examples, strict=True)
        return [costs.along(map(template.reply, turns), each.reply) for turns, each in pairs]

    def add_gradient(self, rollout: Rollout) -> None:
        """Of the loss for one conversation, for an optimizer to descend."""
        settings = self.settings
        network = self.policy.network
        count = rollout.live.shape[1]
        found = estimator.advantages(rollout.rewards, rollout.live, settings.gamma)[rollout.live]
        advantages = found.ravel().astype(np.float32) / count
        costs = self._token_costs(rollout)

        def delta(places: Places, logits: Tensor, reference_logits: Tensor) -> Tensor:
            pairs = zip(places.examples, places.offsets, strict=True)
            here = [costs[row][offset] for row, offset in pairs]
            error, kl = estimator.policy_delta(
                logits,
                reference_logits,
                network.tensor(places.tokens),
                network.tensor(advantages[places.examples]),
                _sparse(here, logits),
                settings.kl_penalty / settings.replies / count,
                settings.temperature,
            )
            rollout.statistics["kl_per_token"] += kl.tolist()
            return error

        send_back(network, rollout.examples, delta, self.reference.network)
        self.recent += [each.reply for each in rollout.examples]
        del self.recent[: -phrases.REMEMBERED]
