"""A Hugging Face model as a frozen trunk and a top, run on packed tokens."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AttentionInterface, PreTrainedModel
from transformers.pytorch_utils import Conv1D

from rlsuite.core.kernels import Array
from rlsuite.networks.language import linear
from rlsuite.networks.language.tree import PrefixTree, Tokens, TreeAttention

Attention = Callable[[Tensor, Tensor, Tensor, float, int | None], Tensor]
"""From queries, keys and values [tokens, heads, D], a scale and a window. Called once a layer."""

_FEED_FORWARD = {"mlp", "feed_forward", "ffn", "fc1", "fc2", "block_sparse_moe"}
_LINEAR = (nn.Linear, Conv1D, linear.OneDNNLinear)
_REMEMBERED_TOKENS = 50_000
_attention: ContextVar[Attention] = ContextVar("attention")


def _packed_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: None, **options: Any
) -> tuple[Tensor, None]:
    query, key, value = (each[0].transpose(0, 1).to(value.dtype) for each in (query, key, value))
    scale = options.get("scaling") or query.shape[-1] ** -0.5
    return _attention.get()(query, key, value, scale, options.get("sliding_window"))[None], None


AttentionInterface.register("rlsuite", _packed_attention)


class _Bypass(nn.Module):
    """Stands in for `layer`, and returns `output`, or else its input."""

    def __init__(self, layer: nn.Module, output: Tensor | None) -> None:
        super().__init__()
        self._output = output
        # Some models ask each layer which mask it takes.
        self.attention_type = getattr(layer, "attention_type", None)

    def forward(self, states: Tensor, *_: object, **__: object) -> Tensor:
        return states if self._output is None else self._output


class Transformer:
    """Its top `layers` can be trained, but for their feed-forward parts. None means all weights.

    Forks share the frozen weights. The layers below the top are the trunk. Its outputs for recent
    sequences are remembered, so what one fork has generated costs another only its top.

    `packed` is false for an architecture that packed tokens do not suit, such as a recurrent one.
    That runs whole padded sequences, with the same results.
    """

    def __init__(
        self, model: PreTrainedModel, layers: int | None, device: torch.device, bfloat16: bool
    ) -> None:
        self.model = model.eval().to(device)
        self.device = device
        self.bfloat16 = False
        self._memory: dict[Tokens, Tensor] = {}
        self._stack = self._find_stack()
        self._cut = 0 if layers is None else max(len(self._layers) - layers, 0)
        if layers is not None and self._layers:
            model.requires_grad_(False)
            for name, weight in nn.ModuleList(self._layers[self._cut :]).named_parameters():
                weight.requires_grad_(_FEED_FORWARD.isdisjoint(name.split(".")))
        self.packed = True
        self.packed = self._packing_changes_nothing()
        frozen = (each for each in model.parameters() if not each.requires_grad and each.dim())
        self.fingerprint = sum(float(each[:4].cpu().double().abs().sum()) for each in frozen)
        """From a sample of the frozen weights, to tell one pretrained model from another."""
        if bfloat16:
            self.use_bfloat16()
        elif device.type == "cpu":
            linear.accelerate(model)

    def use_bfloat16(self) -> None:
        """For the products. Trained weights stay in float32, so that small steps are not lost."""
        self.bfloat16 = True
        for module in nn.ModuleList(self._layers).modules():
            if isinstance(module, _LINEAR) and not module.weight.requires_grad:
                module.weight.data = module.weight.data.bfloat16()

    def _find_stack(self) -> str:
        count = getattr(self.model.config.get_text_config(), "num_hidden_layers", None)
        modules = self.model.named_modules()
        lists = (
            name for name, each in modules if type(each) is nn.ModuleList and len(each) == count
        )
        return next(lists, "")

    @property
    def _layers(self) -> list[nn.Module]:
        return list(self.model.get_submodule(self._stack)) if self._stack else []

    @contextmanager
    def _bypassing(self, span: slice, output: Tensor | None = None) -> Iterator[None]:
        """Inside, a `_Bypass` takes the place of each of the layers in `span`."""
        stack = self.model.get_submodule(self._stack)
        layers = list(stack.named_children())[span]
        for name, layer in layers:
            stack.add_module(name, _Bypass(layer, output))
        try:
            yield
        finally:
            for name, layer in layers:
                stack.add_module(name, layer)

    @torch.no_grad()
    def _packing_changes_nothing(self) -> bool:
        sequences = [(5, 3, 7, 2, 4), (5, 3, 6, 1, 7)]
        plain = self.model(torch.tensor(sequences, device=self.device)).logits
        if self.model.is_backend_compatible() and self._layers:
            self.model.set_attn_implementation("rlsuite")
            tree = PrefixTree(sequences)
            try:
                self.states(tree, remember=True)
                logits = self.head(self.states(tree))[np.array(tree.paths)]
                if torch.allclose(logits, plain, rtol=1e-3, atol=1e-3):
                    return True
            except (AttributeError, IndexError, RuntimeError, TypeError, ValueError):
                pass
            finally:
                self.forget()
            self.model.set_attn_implementation(self.model.get_correct_attn_implementation(None))
        self._cut = 0
        return False

    def trained(self) -> dict[str, nn.Parameter]:
        """The top's weights, by name."""
        return {name: each for name, each in self.model.named_parameters() if each.requires_grad}

    def fork(self) -> Self:
        """A copy with a top of its own."""
        frozen = [each for each in self.model.parameters() if not each.requires_grad]
        twin = copy.copy(self)
        twin.model = copy.deepcopy(self.model, {id(each): each for each in frozen})
        return twin

    def shares_trunk(self, other: Self) -> bool:
        return self._cut > 0 and self._memory is other._memory

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)

    def tensor(self, values: Array | Sequence[int]) -> Tensor:
        return torch.as_tensor(values, device=self.device)

    def run(self, tokens: Array, depths: Array, attention: Attention) -> tuple[Tensor, Tensor]:
        """The final states of packed tokens, and the trunk's (empty if there is no trunk)."""
        outputs = [torch.empty(1, len(tokens), 0, device=self.device)]
        hooks = [
            layer.register_forward_hook(lambda _, __, output: outputs.append(output))
            for layer in self._layers[: self._cut][-1:]
        ]
        before = _attention.set(attention)
        try:
            with self._precision():
                states = self.model.base_model(
                    input_ids=self.tensor(tokens)[None],
                    position_ids=self.tensor(depths)[None],
                    use_cache=False,
                ).last_hidden_state
        finally:
            _attention.reset(before)
            for hook in hooks:
                hook.remove()
        return states[0], outputs[-1][0]

    def head(self, states: Tensor) -> Tensor:
        """Logits, in float32."""
        with self._precision():
            logits: Tensor = self.model.get_output_embeddings()(states) if self.packed else states
        return logits.float()

    def states(self, tree: PrefixTree, remember: bool = False) -> Tensor:
        """What `head` reads, for each node."""
        if not self.packed:
            return self._padded_logits(tree)
        attention = TreeAttention(tree, self.device)
        if all(map(self.remembers, tree.sequences)):
            with self._bypassing(slice(self._cut), self._recalled(tree)[None]):
                return self.run(tree.tokens, tree.depths, attention)[0]
        states, trunk = self.run(tree.tokens, tree.depths, attention)
        if remember:
            self.remember(tree.sequences, [trunk[path] for path in tree.paths])
        return states

    def read_ahead(self, tree: PrefixTree) -> None:
        """Run only the trunk, for forks that will each read some of these sequences."""
        if self._cut:
            with self._bypassing(slice(self._cut, None)):
                self.states(tree, remember=True)

    def remember(self, sequences: Sequence[Tokens], trunk_states: Sequence[Tensor]) -> None:
        if self._cut:
            self._memory.update(zip(sequences, trunk_states, strict=True))
            excess = sum(map(len, self._memory)) - _REMEMBERED_TOKENS
            while excess > 0:
                excess -= len(self._memory.pop(next(iter(self._memory))))

    def remembers(self, sequence: Tokens) -> bool:
        return sequence in self._memory

    def forget(self) -> None:
        self._memory.clear()

    def _recalled(self, tree: PrefixTree) -> Tensor:
        first = self._memory[tree.sequences[0]]
        states = first.new_zeros(len(tree.tokens), first.shape[1])
        for sequence, path in zip(tree.sequences, tree.paths, strict=True):
            states[path] = self._memory[sequence]
        return states

    def _padded_logits(self, tree: PrefixTree) -> Tensor:
        """Padding goes on the right, where a causal model never looks."""
        padded = np.zeros((len(tree.paths), max(map(len, tree.paths))), np.int64)
        places = np.zeros(len(tree.tokens), np.int64)
        for row, path in enumerate(tree.paths):
            padded[row, : len(path)] = tree.tokens[path]
            places[path] = row * padded.shape[1] + np.arange(len(path))
        tokens = self.tensor(padded)
        with self._precision():
            output = self.model(tokens, attention_mask=torch.ones_like(tokens), use_cache=False)
        logits: Tensor = output.logits.flatten(0, 1)[places]
        return logits
