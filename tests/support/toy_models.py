"""Small random language models of several architectures, and plain ways to run them."""

import torch
import transformers

from rlsuite.networks.language.transformer import Transformer

_SIZES = {"hidden_size": 16, "num_hidden_layers": 3, "initializer_range": 0.3}
_LLAMA = {"intermediate_size": 24, "num_attention_heads": 4, "num_key_value_heads": 2}
ARCHITECTURES = {
    "llama": _LLAMA,
    "gpt2": {"num_attention_heads": 2},
    "mistral": _LLAMA | {"sliding_window": 4, "head_dim": 4},
    "gpt_neox": {"intermediate_size": 24, "num_attention_heads": 2},
    "bloom": {"num_attention_heads": 2},
    "mamba": {},
    "granite": _LLAMA | {"logits_scaling": 3.0},
}
UNPACKED = ("bloom", "mamba", "granite")


def plain_model(kind="llama", vocabulary=23, seed=0):
    torch.manual_seed(seed)
    tokens = {"vocab_size": vocabulary, "bos_token_id": None, "eos_token_id": 0, "pad_token_id": 0}
    config = transformers.AutoConfig.for_model(kind, **_SIZES, **ARCHITECTURES[kind], **tokens)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def network(kind="llama", layers=None, bfloat16=False, **options):
    return Transformer(plain_model(kind, **options), layers, torch.device("cpu"), bfloat16)


def plain_log_probability(model, prompt, reply, temperature=1.0):
    logits = model(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1]
    return (logits / temperature).log_softmax(1)[range(len(reply)), reply].sum()
