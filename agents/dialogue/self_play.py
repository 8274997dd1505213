"""Playing conversations, and the policy gradient from them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from rlsuite.agents.dialogue import phrases
from rlsuite.agents.dialogue.estimator import advantages
from rlsuite.agents.dialogue.settings import Settings
from rlsuite.envs.dialogue.chats import Chat, Room
from rlsuite.envs.dialogue.models.chat_model import ChatModel
from rlsuite.envs.dialogue.models.likelihood import Example, add_gradient, log_probabilities
from rlsuite.envs.dialogue.models.sampling import Decoding
from rlsuite.envs.kernels import Array


@dataclass
class Rollout:
    """Replies in the order of `rewards[live]`: by turn, then by conversation."""

    rewards: Array
    live: Array
    examples: list[Example] = field(default_factory=list)
    replies: list[str] = field(default_factory=list)
    terms: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))


@dataclass
class SelfPlay:
    """`recent` holds the replies of earlier updates."""

    policy: ChatModel
    reference: ChatModel
    room: Room
    settings: Settings
    random: np.random.Generator
    recent: list[str]

    def _turn(self, chats: Sequence[Chat], only: Collection[str] | None, into: Rollout) -> Array:
        """Draw replies, and go on with each conversation's first. Returns their rewards."""
        settings, judge, copies = self.settings, self.room.judge, self.settings.replies
        decoding = Decoding(settings.temperature, max_tokens=settings.max_reply_tokens)
        samples = self.policy.sample([chat.turns for chat in chats], decoding, self.random, copies)
        examples, drawn = zip(*samples, strict=True)
        replies = [self.policy.text(each) for each in samples]
        kl = drawn - log_probabilities(self.reference.network, examples, settings.temperature)
        common = phrases.commonness(replies, self.recent)
        terms = judge.terms([tuple(c.turns) for c in chats for _ in range(copies)], replies, only)
        self.room.advance(chats, replies[::copies])
        into.examples += examples
        into.replies += replies
        lengths = np.array([len(each.reply) for each in examples])
        for name, values in (terms | {"kl": kl, "commonness": common, "tokens": lengths}).items():
            into.terms[name] += values.tolist()
        rewards = judge.total(terms) - settings.kl_penalty * kl - settings.phrase_penalty * common
        return np.asarray(rewards.reshape(-1, copies))

    def play(self, chats: Sequence[Chat], turns: int, only: Collection[str] | None) -> Rollout:
        """`only` names the reward terms to use, or is None for all."""
        shape = turns, len(chats)
        rollout = Rollout(np.zeros((*shape, self.settings.replies)), np.zeros(shape, bool))
        for turn in range(turns):
            rollout.live[turn] = live = [not self.room.is_over(chat) for chat in chats]
            if going := [chat for chat, is_live in zip(chats, live, strict=True) if is_live]:
                rollout.rewards[turn, live] = self._turn(going, only, rollout)
        return rollout

    def add_gradient(self, rollout: Rollout) -> None:
        """Of minus the mean return, for an optimizer to descend."""
        weights = advantages(rollout.rewards, rollout.live, self.settings.gamma)[rollout.live]
        weights = weights.ravel() / rollout.live.shape[1]
        add_gradient(self.policy.network, rollout.examples, weights, self.settings.temperature)
        self.recent[:] = [*self.recent, *rollout.replies][-phrases.REMEMBERED :]
