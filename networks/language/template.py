"""Conversations as tokens, through a tokenizer's chat template."""

import functools
import re
from collections.abc import Collection, Sequence

import jinja2
from transformers import PreTrainedTokenizerBase

from rlsuite.core.errors import InputError
from rlsuite.networks.language.tree import Tokens, shared_length

TRANSCRIPT = (
    "{{ bos_token or '' }}{% for message in messages %}"
    "{{ 'B' if message.role == 'assistant' else 'A' }}: {{ message.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}B:{% endif %}"
).replace("\n", "{{ '\\n' }}")
"""The template of a model that has none."""

_TURN_CHARACTERS = 600
_MARK = "Rosebud"


class Template:
    """The model speaks as the assistant, and the turn before its own is the user's."""

    def __init__(
        self, tokenizer: PreTrainedTokenizerBase, end_of_text: Collection[int] = ()
    ) -> None:
        self.tokenizer = tokenizer
        tokenizer.chat_template = tokenizer.chat_template or TRANSCRIPT
        added = [each.content for each in tokenizer.added_tokens_decoder.values() if each.special]
        special = {*added, *tokenizer.all_special_tokens}
        self._special = re.compile("|".join(map(re.escape, special)) or "(?!)")
        self._encode = functools.lru_cache(10_000)(self._encode_anew)
        self._frame = functools.cache(self._render)
        asking = self._frame(1)[-1]
        *_, lead, tail = self._render(2, add_generation_prompt=False)
        self._lead = lead.removeprefix(asking) if lead.startswith(asking) else ""
        self._cue = asking
        closing = self._following(_MARK, tail) or (tokenizer.eos_token_id,)
        is_special = (each for each in closing if tokenizer.convert_ids_to_tokens(each) in special)
        self.end: int = next(is_special, closing[0])
        """The token that closes a reply."""
        self.stops = frozenset({self.end, tokenizer.eos_token_id, *end_of_text} - {None})
        one, other = self.prompt(["one"]), self.prompt(["2"])
        self.spoken = slice(
            shared_length(one, other), -shared_length(one[::-1], other[::-1]) or None
        )
        """Where the text lies in the prompt for one turn."""

    def _render(self, turns: int, add_generation_prompt: bool = True) -> list[str]:
        """The template's own text, around and between that many turns."""
        roles = ("user", "assistant")
        messages = [{"role": roles[index % 2], "content": _MARK} for index in range(turns)]
        try:
            text = self.tokenizer.apply_chat_template(
                messages,
                tokenize=False,
                add_generation_prompt=add_generation_prompt,
                enable_thinking=False,
            )
        except (jinja2.TemplateError, TypeError) as error:
            raise InputError(f"The model's chat template failed: {error}") from None
        if not isinstance(text, str) or text.count(_MARK) != turns:
            raise InputError("The model's chat template drops or repeats turns.")
        return text.split(_MARK)

    def _encode_anew(self, text: str) -> Tokens:
        return tuple(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def _following(self, before: str, text: str) -> Tokens:
        """The tokens of `text` after `before`. Alone, some tokenizers would begin with a space."""
        whole = self._encode(before + text)
        return whole[shared_length(self._encode(before), whole) :]

    def _inert(self, text: str) -> str:
        """A turn that spells a control token, such as `<|im_end|>`, must not act as one."""
        return self._special.sub(lambda found: " ".join(found[0]), " ".join(text.split()))

    def prompt(self, turns: Sequence[str]) -> Tokens:
        """The tokens that ask for the next turn. Of a very long turn, only the end is kept."""
        # Many templates insist that the user begins.
        said = [self._inert(each[-_TURN_CHARACTERS:]) for each in turns]
        if len(said) % 2 == 0:
            said.insert(0, "")
        pieces = zip(self._frame(len(said)), [*said, ""], strict=True)
        return self._encode("".join(frame + text for frame, text in pieces))

    def reply(self, text: str) -> Tokens:
        """The tokens of `text` as the next turn, with the one that closes it."""
        spoken = self._lead + self._inert(text[:_TURN_CHARACTERS])
        return (*self._following(self._cue, spoken), self.end)

    def text(self, reply: Tokens) -> str:
        spoken = [token for token in reply if token not in self.stops]
        return " ".join(str(self.tokenizer.decode(spoken, skip_special_tokens=True)).split())
