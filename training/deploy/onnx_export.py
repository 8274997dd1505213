"""A run's policy as one ONNX model, from the env's own observations to its own actions."""

import importlib.util
import logging
import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.vec_env import StackedObservations
from torch import Tensor

from rlsuite.agents.graphs import Graph
from rlsuite.core.errors import InputError
from rlsuite.training.env.action_adapter import ActionAdapter
from rlsuite.training.env.layers import Wrapper
from rlsuite.training.env.observation_adapter import flatten_tensors
from rlsuite.training.env.space_parts import Member, Space, assemble, name_of, part_at, parts_of
from rlsuite.training.store.storage import replacing

if TYPE_CHECKING:
    from onnx import ModelProto

KNOWN_WRAPPERS = (
    gym.wrappers.ClipAction,
    gym.wrappers.FlattenObservation,
    gym.wrappers.RescaleAction,
)
"""Those that a model can hold."""

_EXAMPLE_ROWS = 3  # Tracing would fix a batch of one as the only size.


class FrameStack:
    """`VecFrameStack`, with the earlier frames in one row of floats."""

    def __init__(self, space: Space, frames: int) -> None:
        self._space, self._parts, self._frames = space, parts_of(space), frames
        self.widths = [(frames - 1) * math.prod(part.shape or ()) for part in self._parts.values()]

    def __call__(self, observation: Member, earlier: Tensor) -> tuple[Member, Tensor]:
        """The stacked observation, and the frames to keep for the next step."""
        stacked, kept = [], []
        rows = earlier.split(self.widths, dim=1)
        for (place, part), row in zip(self._parts.items(), rows, strict=True):
            assert isinstance(part, spaces.Box)
            axis = StackedObservations.compute_stacking(self._frames, part)[1]
            newest = part_at(observation, place)
            frames = [*row.reshape(-1, self._frames - 1, *part.shape).unbind(1), newest.float()]
            stacked.append(torch.cat(frames, dim=axis).to(newest.dtype))
            kept.append(torch.stack(frames[1:], dim=1).flatten(1))
        return assemble(self._space, iter(stacked)), torch.cat(kept, dim=1)


def _through(wrapper: Wrapper, actions: Tensor) -> Tensor:
    """Both `ClipAction` and `RescaleAction` are an affine map into the inner space's bounds."""
    inner, outer = wrapper.env.action_space, wrapper.action_space
    assert isinstance(inner, spaces.Box)
    low, high = torch.tensor(inner.low).float(), torch.tensor(inner.high).float()
    if isinstance(wrapper, gym.wrappers.RescaleAction):
        assert isinstance(outer, spaces.Box)
        share = (actions - torch.tensor(outer.low)) / torch.tensor(outer.high - outer.low)
        actions = low + share.float() * (high - low)
    return actions.clamp(low, high)


class Model(torch.nn.Module):
    """A learner's `graph` with all that lies between it and the env.

    Args:
        observations: The env's own space.
        flattens: Whether the learner reads it flattened.
        frames: The frames that it reads at once.
        actions: From the learner's actions to those of the outermost wrapper.
        wrappers: The `ActionWrapper`s among `KNOWN_WRAPPERS`, from the inside out.
    """

    def __init__(
        self,
        graph: Graph,
        observations: Space,
        actions: ActionAdapter,
        *,
        flattens: bool = False,
        frames: int = 1,
        wrappers: Sequence[Wrapper] = (),
    ) -> None:
        super().__init__()
        self.weights = graph.weights
        self.observations, self.inputs = observations, dict(graph.inputs)
        self._graph, self._actions = graph, actions
        self._flattens, self._wrappers = flattens, wrappers
        if "action_masks" in self.inputs and actions.changes:
            self.inputs["action_masks"] = torch.ones(sum(actions.sizes), dtype=torch.bool)
        self._stack = None
        if frames > 1:
            framed = spaces.flatten_space(observations) if flattens else observations
            self._stack = FrameStack(framed, frames)
            lstm = graph.inputs.get("memory", torch.zeros(0))
            self.inputs["memory"] = torch.zeros(sum(self._stack.widths) + lstm.numel())

    def forward(self, seen: list[Tensor], others: list[Tensor]) -> dict[str, Tensor]:
        observation = assemble(self.observations, iter(seen))
        inputs = dict(zip(self.inputs, others, strict=True))
        if self._flattens:
            observation = flatten_tensors(self.observations, observation)
        if "action_masks" in inputs:
            inputs["action_masks"] = self._actions.mask(inputs["action_masks"])
        if self._stack is None:
            outputs = self._graph.decide(observation, **inputs)
        else:
            outputs = self._decide_on_frames(self._stack, observation, inputs)
        return self._own_actions(outputs.pop("action")) | outputs

    def _decide_on_frames(
        self, stack: FrameStack, observation: Member, inputs: dict[str, Tensor]
    ) -> dict[str, Tensor]:
        """The memory holds the earlier frames, and after them any LSTM's own."""
        memory, width = inputs.pop("memory"), sum(stack.widths)
        observation, frames = stack(observation, memory[:, :width])
        if "memory" not in self._graph.inputs:
            return self._graph.decide(observation, **inputs) | {"next_memory": frames}
        own = memory[:, width:].reshape(-1, *self._graph.inputs["memory"].shape)
        outputs = self._graph.decide(observation, memory=own, **inputs)
        both = torch.cat([frames, outputs["next_memory"].flatten(1)], dim=1)
        return outputs | {"next_memory": both}

    def _own_actions(self, actions: Tensor) -> dict[str, Tensor]:
        parts = parts_of(self._actions.own)
        batches = self._actions.decode(actions, torch) if self._actions.changes else [actions]
        for wrapper in reversed(self._wrappers):
            batches = [_through(wrapper, batches[0].float())]
        if self._actions.changes and not self._wrappers:
            pairs = zip(batches, parts.values(), strict=True)
            batches = [batch.to(_example(part).dtype) for batch, part in pairs]
        return dict(zip((name_of("action", place) for place in parts), batches, strict=True))


def _example(part: Space) -> Tensor:
    lowest = getattr(part, "start", 0)
    return torch.tensor(np.full((_EXAMPLE_ROWS, *(part.shape or ())), lowest, part.dtype))


def _forget_the_source(proto: "ModelProto") -> None:
    """The exporter notes, on each node, the files and lines that it came from."""
    graph = proto.graph
    nodes = [*graph.node, *(node for function in proto.functions for node in function.node)]
    for each in (graph, *nodes, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        each.ClearField("metadata_props")
        each.ClearField("doc_string")


def require_onnx() -> None:
    if not importlib.util.find_spec("onnxscript"):
        raise InputError("ONNX needs an extra: pip install '.[onnx]'.")


def write_onnx(model: Model, path: Path) -> None:
    parts = parts_of(model.observations)
    seen = [_example(part) for part in parts.values()]
    others = [torch.stack([each] * _EXAMPLE_ROWS) for each in model.inputs.values()]
    batch = {0: torch.export.Dim("batch")}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            model.eval(),
            (seen, others),
            input_names=[*(name_of("observation", place) for place in parts), *model.inputs],
            output_names=list(model(seen, others)),
            dynamic_shapes=([batch] * len(seen), [batch] * len(others)),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    _forget_the_source(proto)
    with replacing(path) as partial:
        partial.write_bytes(proto.SerializeToString())
