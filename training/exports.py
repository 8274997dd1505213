"""A run's policy as a file for other programs."""

import importlib.util
import logging
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from rlsuite.agents.graphs import Graph
from rlsuite.envs.errors import InputError
from rlsuite.training.experiment import Experiment
from rlsuite.training.policy import is_flattened, own_spaces
from rlsuite.training.storage import replacing

_EXAMPLE_ROWS = 3  # Tracing would fix a batch of one as the only size.
_warn = logging.getLogger("rlsuite").warning


class _Traced(torch.nn.Module):
    def __init__(self, graph: Graph, keys: list[str] | None, first_action: int) -> None:
        super().__init__()
        self.weights = graph.weights
        self._graph, self._keys, self._first = graph, keys, first_action

    def forward(self, seen: list[torch.Tensor], others: list[torch.Tensor]) -> dict[str, Any]:
        observation = dict(zip(self._keys, seen, strict=True)) if self._keys else seen[0]
        outputs = self._graph.decide(
            observation, **dict(zip(self._graph.inputs, others, strict=True))
        )
        return outputs | {"action": outputs["action"] + self._first} if self._first else outputs


def _write_onnx(experiment: Experiment, path: Path, actions: spaces.Space[Any]) -> None:
    """`actions` is the env's own space."""
    if not importlib.util.find_spec("onnxscript"):
        raise InputError("ONNX needs an extra: pip install '.[onnx]'.")
    if not hasattr(experiment.learner, "graph"):
        raise InputError(f"{experiment.config.algo} has no `graph` method, which ONNX needs.")
    graph, space = experiment.learner.graph(), experiment.env.observation_space
    keys = list(space) if isinstance(space, spaces.Dict) else None
    parts: Any = space.values() if isinstance(space, spaces.Dict) else [space]
    seen = [torch.tensor(np.zeros((_EXAMPLE_ROWS, *each.shape), each.dtype)) for each in parts]
    others = [torch.stack([each] * _EXAMPLE_ROWS) for each in graph.inputs.values()]
    first_action = int(actions.start) if isinstance(actions, spaces.Discrete) else 0
    module, batch = _Traced(graph, keys, first_action).eval(), {0: torch.export.Dim("batch")}
    names = [f"observation_{key}" for key in keys] if keys else ["observation"]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with replacing(path) as partial, torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            (seen, others),
            partial,
            input_names=[*names, *graph.inputs],
            output_names=list(module(seen, others)),
            dynamic_shapes=([batch] * len(seen), [batch] * len(others)),
            dynamo=True,
            external_data=False,
            verbose=False,
        )


def export(experiment: Experiment, path: Path) -> list[Path]:
    """ONNX if `path` ends in .onnx, and else the learner's own format. Returns what it wrote."""
    if path.exists():
        raise InputError(f"{path}: already exists. Choose another name with --out.")
    path.parent.mkdir(parents=True, exist_ok=True)
    observations, actions = own_spaces(experiment.config)
    if is_flattened(observations):
        _warn("The export takes observations as gymnasium.spaces.flatten leaves them.")
    if path.suffix.lower() == ".onnx":
        _write_onnx(experiment, path, actions)
        return [path]
    learner = experiment.learner
    if (own := Path(learner.export_name).suffix) and path.suffix.lower() not in ("", own):
        raise InputError(f"{path}: this run exports as {own} or as .onnx.")
    if learner.uses_masks and experiment.config.algo != "maskable-ppo":
        _warn("Stock SB3 cannot keep this policy to its action masks. An ONNX export does.")
    # A learner may write several files. None appears under its name until all are whole.
    with TemporaryDirectory(dir=path.parent, prefix=".export-") as folder:
        learner.export(Path(folder, path.name))
        written = sorted(Path(folder).iterdir(), key=lambda each: each.name != path.name)
        if taken := [each for each in written if path.with_name(each.name).exists()]:
            raise InputError(f"{path.with_name(taken[0].name)}: already exists.")
        return [each.rename(path.with_name(each.name)) for each in written]
