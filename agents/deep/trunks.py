"""A user's feature extractor as plain layers, where it provably is nothing else."""

import dis
import inspect
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace

from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from rlsuite.agents.deep.features import require_flattening
from rlsuite.networks.compiled.layers import unnested

# What `x = self.a(x)` and `return self.b(x)` compile to, in each version of Python. With only
# these, a function has no branch, no global and no effect but those of the methods that it calls.
_PLAIN_CODE = (
    *("RESUME", "NOP", "LOAD_FAST", "STORE_FAST", "LOAD_ATTR", "LOAD_METHOD", "PUSH_NULL"),
    *("PRECALL", "CALL", "RETURN_VALUE"),
)

_Chain = tuple[nn.Module, ...]


def _followed_by(child: nn.Module, applied: list[nn.Module], chain: _Chain, /) -> _Chain:
    applied.append(child)
    return (*chain, child)


def _plain_forward(extractor: nn.Module) -> Callable[..., object] | None:
    """Its `forward`, if that only calls its children, and its class changes no other method."""
    kind = type(extractor)
    if kind.__bases__ != (BaseFeaturesExtractor,) or "forward" in vars(extractor):
        return None
    methods = {name for name, each in vars(kind).items() if inspect.isroutine(each)}
    forward = vars(kind).get("forward")
    if not inspect.isfunction(forward) or methods - {"__init__", "__annotate_func__", "forward"}:
        return None
    is_plain = all(each.opname.startswith(_PLAIN_CODE) for each in dis.get_instructions(forward))
    children = {name for name, _ in extractor.named_children()}
    return forward if is_plain and children.issuperset(forward.__code__.co_names) else None


def chain_of(extractor: nn.Module) -> _Chain | None:
    """The children that it applies one after another, if it does nothing else."""
    if (forward := _plain_forward(extractor)) is None:
        return None
    applied: list[nn.Module] = []
    stand_ins = {
        name: partial(_followed_by, child, applied) for name, child in extractor.named_children()
    }
    try:
        chain = forward(SimpleNamespace(**stand_ins), ())
    except (AttributeError, TypeError):
        return None
    return tuple(applied) if chain == tuple(applied) else None


def _flattens(layer: nn.Module) -> bool:
    return type(layer) is nn.Flatten and (layer.start_dim, layer.end_dim) == (1, -1)


def trunk_of(extractor: nn.Module, space: spaces.Space[object]) -> list[nn.Module]:
    """The layers that `extractor` applies to flat observations. SB3's own have none."""
    chain = chain_of(extractor)
    layers = [*unnested(list(chain or ()))]
    is_flat = isinstance(space, spaces.Box) and len(space.shape) == 1
    begins_flat = is_flat or any(map(_flattens, layers[:1]))
    if chain and begins_flat and not isinstance(space, spaces.Dict):
        return [layer for layer in layers if not _flattens(layer)]
    require_flattening(extractor)
    return []
