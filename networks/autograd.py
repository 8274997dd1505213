"""Any torch module as a `Network`."""

from collections.abc import Callable
from typing import Any

import torch
from stable_baselines3.common.policies import BaseModel
from stable_baselines3.common.utils import get_parameters_by_name, obs_as_tensor, polyak_update

from rlsuite.core.kernels import Array


class TorchNetwork:
    """`outputs`, a function of `module`, trained by the optimizer of `trainer`."""

    def __init__(
        self, module: BaseModel, outputs: Callable[[Any], torch.Tensor], trainer: BaseModel
    ) -> None:
        self._module, self._outputs, self._trainer = module, outputs, trainer

    def _run(self, observations: Any, training: bool) -> torch.Tensor:
        if self._module.training != training:
            self._module.set_training_mode(training)
        with torch.set_grad_enabled(training):
            return self._outputs(obs_as_tensor(observations, self._module.device))

    def infer(self, observations: Any) -> Array:
        return self._run(observations, training=False).cpu().numpy()

    def forward(self, observations: Any) -> Array:
        self._output = self._run(observations, training=True)
        return self._output.detach().cpu().numpy()

    def update(self, delta: Array, max_grad_norm: float) -> None:
        self._trainer.optimizer.zero_grad()
        self._output.backward(torch.as_tensor(delta, device=self._output.device))
        del self._output
        torch.nn.utils.clip_grad_norm_(self._module.parameters(), max_grad_norm)
        self._trainer.optimizer.step()

    def follow(self, leader: "TorchNetwork", tau: float) -> None:
        modules = leader._module, self._module
        polyak_update(modules[0].parameters(), modules[1].parameters(), tau)
        source, target = (get_parameters_by_name(module, ["running_"]) for module in modules)
        polyak_update(source, target, 1.0)

    def show_gradients(self) -> None:
        """Autograd has left them there."""

    def has_same_weights(self) -> bool:
        return True

    def is_current(self) -> bool:
        return True
