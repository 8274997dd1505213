"""`rlsuite/Dialogue-v0`."""

from typing import Any

import gymnasium as gym

from rlsuite.core.documents import validate
from rlsuite.envs.dialogue.chats import REPLY_CHARACTERS, Chat, DialogueSimulator, Options
from rlsuite.envs.dialogue.spaces import UnicodeText


def text_spaces(options: Options) -> tuple[UnicodeText, UnicodeText]:
    """For a conversation, and for a reply."""
    longest = (options.max_turns + 1) * (REPLY_CHARACTERS + 1)
    return UnicodeText(longest), UnicodeText(REPLY_CHARACTERS)


class DialogueEnv(gym.Env[str, str]):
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

    def __init__(self, **arguments: Any) -> None:
        self.simulator = DialogueSimulator(options := validate(Options, arguments, "Dialogue"))
        self.observation_space, self.action_space = text_spaces(options)
        self.render_mode, self.chat = options.render_mode, Chat("")

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        super().reset(seed=seed)
        opener = (options or {}).get("opener")
        self.chat = self.simulator.begin(self.np_random) if opener is None else Chat(opener)
        return "\n".join(self.chat.turns), {}

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        chat = self.chat
        if self.simulator.is_over(chat):
            raise gym.error.ResetNeeded("The conversation is over. Call reset.")
        rewards, terms = self.simulator.step([chat], [action])
        info = {"rewards": {name: float(each[0]) for name, each in terms.items()}}
        terminated = chat.ending is not None
        truncated = self.simulator.is_over(chat) and not terminated
        info |= {"ending": chat.ending or ""}  # type: ignore[dict-item]
        return "\n".join(chat.turns), float(rewards[0]), terminated, truncated, info

    def render(self) -> Any:
        return self.chat.transcript() if self.render_mode else None
