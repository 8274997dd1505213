"""A causal language model that takes turns in conversations."""

import copy
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
import transformers
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from rlsuite.core.errors import InputError
from rlsuite.networks.devices import find_device
from rlsuite.networks.language.likelihood import Example
from rlsuite.networks.language.sampling import Decoding, Sample, generate
from rlsuite.networks.language.template import Template
from rlsuite.networks.language.transformer import Transformer
from rlsuite.networks.language.tree import Tokens


def load_pretrained(name: str) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """The model and tokenizer of a hub name or a folder. Runs none of their code, and no pickle."""
    transformers.logging.disable_progress_bar()
    options = {"trust_remote_code": False}
    try:
        model = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.float32, use_safetensors=True, **options
        )
        return model, transformers.AutoTokenizer.from_pretrained(name, **options)
    except Exception as error:  # the hub, the file formats and transformers each have their own
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{name}: cannot be loaded as a causal language model. {cause}") from None


class ChatModel:
    """Reads the last `memory` turns. `layers` is as for `Transformer`.

    It computes in bfloat16 on a GPU and in float32 on a CPU, unless `bfloat16` says otherwise.
    """

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        *,
        layers: int | None = 0,
        memory: int = 3,
        device: str = "auto",
        bfloat16: bool | None = None,
    ) -> None:
        place = find_device(device)
        ends = np.ravel(model.generation_config.eos_token_id or []).tolist()
        self.template = Template(tokenizer, ends)
        self.memory = memory
        self._positions = getattr(model.config.get_text_config(), "max_position_embeddings", 10**6)
        halved = place.type == "cuda" if bfloat16 is None else bfloat16
        self.network = Transformer(model, layers, place, halved)

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.network = self.network.fork()
        return twin

    def prompt(self, turns: Sequence[str]) -> Tokens:
        """At most three quarters of the model's positions. The rest are for the reply."""
        return self.template.prompt(turns[-self.memory :])[-self._positions * 3 // 4 :]

    def example(self, turns: Sequence[str], reply: str) -> Example:
        return Example(self.prompt(turns), self.template.reply(reply)[: self._positions // 4])

    def _longest_reply(self, decoding: Decoding) -> int:
        return min(decoding.max_tokens, self._positions // 4)

    def sample(
        self,
        conversations: Sequence[Sequence[str]],
        decoding: Decoding,
        random: np.random.Generator,
        copies: int = 1,
    ) -> list[Sample]:
        """`copies` next turns for the first conversation, then for the second, and so on."""
        prompts = [self.prompt(turns) for turns in conversations]
        draws = random.random((len(prompts), copies, self._longest_reply(decoding)))
        return generate(self.network, prompts, draws, decoding, self.template.stops)

    def text(self, sample: Sample) -> str:
        return self.template.text(sample.example.reply)

    def reply(
        self,
        conversations: Sequence[Sequence[str]],
        decoding: Decoding = Decoding(),  # noqa: B008
        random: np.random.Generator | None = None,
        copies: int = 1,
    ) -> list[str]:
        samples = self.sample(conversations, decoding, np.random.default_rng(random), copies)
        return [self.text(each) for each in samples]

    def _generation_config(self, decoding: Decoding) -> transformers.GenerationConfig:
        """It spells out all that a pipeline, or the first model's own config, would choose."""
        sampling = {"temperature": decoding.temperature, "top_k": 0, "top_p": 1.0}
        return transformers.GenerationConfig(
            eos_token_id=sorted(self.template.stops),
            pad_token_id=self.network.model.generation_config.pad_token_id,
            max_new_tokens=self._longest_reply(decoding),
            repetition_penalty=decoding.repetition_penalty,
            do_sample=decoding.temperature > 0,
            **(sampling if decoding.temperature > 0 else {}),
        )

    def save(self, folder: Path, decoding: Decoding | None = None) -> None:
        """Write an ordinary Hugging Face folder, which decodes in that way, or else greedily."""
        model = self.network.model
        model.generation_config = self._generation_config(decoding or Decoding())
        # Tied weights are stored once, under the first of their names.
        distinct = dict(model.named_parameters()) | dict(model.named_buffers())
        weights = {k: v for k, v in model.state_dict().items() if k in distinct}
        weights = {k: v.float() if v.is_floating_point() else v for k, v in weights.items()}
        weights = {name: each.contiguous() for name, each in weights.items()}
        model.save_pretrained(folder, state_dict=weights)
        self.template.tokenizer.save_pretrained(folder)


@functools.lru_cache(maxsize=2)
def frozen_model(name: str, device: str) -> ChatModel:
    """One copy for all the envs in a process."""
    return ChatModel(*load_pretrained(name), device=device)
