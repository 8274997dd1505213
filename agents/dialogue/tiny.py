"""A small transformer and its tokenizer, made from nothing but the corpus."""

from collections.abc import Iterable

import tokenizers
import transformers
from tokenizers.pre_tokenizers import ByteLevel

from rlsuite.agents.torch_state import seeded

NAME = "tiny"

_VOCABULARY = 2048
_END, _CUE = "<|end|>", "<|reply|>"
_TEMPLATE = (
    "{% for message in messages %}{% if message.role == 'assistant' %}<|reply|>{% endif %}"
    "{{ message.content }}<|end|>{% endfor %}{% if add_generation_prompt %}<|reply|>{% endif %}"
)


def _wrapped(tokenizer: tokenizers.Tokenizer) -> transformers.PreTrainedTokenizerFast:
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token=_END, pad_token=_END, chat_template=_TEMPLATE
    )


def fit_tokenizer(turns: Iterable[str]) -> transformers.PreTrainedTokenizerFast:
    """Byte-pair encoding over bytes, so that it can spell anything."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = ByteLevel(), tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=_VOCABULARY,
        special_tokens=[_END, _CUE],
        initial_alphabet=ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(turns, trainer)
    return _wrapped(tokenizer)


def stored_tokenizer(text: str) -> transformers.PreTrainedTokenizerFast:
    try:
        return _wrapped(tokenizers.Tokenizer.from_str(text))
    except Exception as error:  # the library raises nothing narrower
        raise ValueError(f"its tokenizer is damaged: {error}") from None


def new_model(vocabulary: int, seed: int) -> transformers.PreTrainedModel:
    config = transformers.LlamaConfig(
        vocab_size=vocabulary,
        hidden_size=128,
        intermediate_size=384,
        num_hidden_layers=4,
        num_attention_heads=4,
        max_position_embeddings=512,
        tie_word_embeddings=True,
        bos_token_id=None,
        eos_token_id=0,
    )
    with seeded(seed):
        return transformers.LlamaForCausalLM(config)
