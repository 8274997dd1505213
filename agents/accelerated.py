"""What our five SB3 subclasses share: the choice of path, and the networks that serve it."""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.preprocessing import maybe_transpose
from stable_baselines3.common.utils import is_vectorized_observation

from rlsuite.agents.networks import Network, NotCompilableError
from rlsuite.agents.networks.lanes import both_cores
from rlsuite.envs.errors import InputError
from rlsuite.envs.kernels import Array

Networks = TypeVar("Networks", bound=tuple[Network, ...])
Method = TypeVar("Method", bound=Callable[..., Any])


def extends(stock: Callable[..., Any]) -> Callable[[Method], Method]:
    """Give `def method(self, *args, ours=…, **kwargs)` the signature of `stock`, plus ours."""

    def decorate(method: Method) -> Method:
        signature, own = inspect.signature(stock), inspect.signature(method).parameters.values()
        added = [each for each in own if each.kind is each.KEYWORD_ONLY]
        merged = signature.replace(parameters=[*signature.parameters.values(), *added])
        method.__signature__ = merged  # type: ignore[attr-defined]
        return method

    return decorate


def require_exactly(part: Any, *kinds: type) -> None:
    """A subclass may compute anything, so only SB3's own classes are compiled."""
    if type(part) not in kinds:
        raise NotCompilableError(f"it uses {type(part).__name__}")


class _Binding(NamedTuple):
    policy: Any
    networks: Any
    path: str


class Accelerated(BaseAlgorithm, Generic[Networks]):
    """An SB3 algorithm that takes one of three paths.

    `compiled`: our loops on compiled networks. `torch`: our loops on torch modules, when an option
    of ours is on and the policy cannot be compiled. `sb3`: the inherited methods.
    """

    use_masks = False
    _binding: _Binding | None = None

    def _compile(self) -> Networks:
        """The compiled networks, or a `NotCompilableError`."""
        raise NotImplementedError

    def _wrap_torch(self) -> Networks | None:
        """The torch networks, if an option of ours needs them."""
        return None

    def _bind(self) -> _Binding:
        """Choose the path, again if the parameters have moved since."""
        binding = self._binding
        if binding and binding.policy is self.policy:
            for network in binding.networks or ():
                if not network.is_current():
                    break
            else:
                return binding
        try:
            self._binding = _Binding(self.policy, self._compile(), "compiled")
        except NotCompilableError as reason:
            networks = self._wrap_torch()
            path = f"{'torch' if networks else 'sb3'} ({reason})"
            self._binding = _Binding(self.policy, networks, path)
        return self._binding

    def _networks(self) -> Networks | None:
        networks: Networks | None = self._bind().networks
        return networks

    @property
    def path(self) -> str:
        """`compiled`, or `torch` or `sb3` followed by the reason in brackets."""
        return self._bind().path

    def learn(self, *args: Any, **kwargs: Any) -> Self:
        self._binding = None
        if self.use_masks and self.env is not None and not self.env.has_attr("action_masks"):
            raise InputError("use_masks needs an env with an `action_masks` method.")
        with both_cores() if self.path == "compiled" else nullcontext():
            return super().learn(*args, **kwargs)  # type: ignore[safe-super]

    def _setup_learn(self, *args: Any, **kwargs: Any) -> Any:
        ready = super()._setup_learn(*args, **kwargs)
        if self.verbose >= 1:
            self.logger.info(f"Using the {self.path} path")
        return ready

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_binding", "_replay"]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_binding": None, "_replay": None}

    def _record_episodes(self, infos: list[dict[str, Any]], ended: list[int]) -> None:
        self._update_info_buffer([infos[index] for index in ended], np.ones(len(ended), bool))

    def _as_batch(self, observation: Any) -> tuple[Any, bool]:
        """What `predict` was given, as a batch, and whether it was one already."""
        space = self.observation_space
        if isinstance(space, spaces.Dict) or isinstance(observation, dict):
            tensors, vectorized = self.policy.obs_to_tensor(observation)
            parts: Any = tensors
            return {key: part.cpu().numpy() for key, part in parts.items()}, vectorized
        if isinstance(observation, tuple) and isinstance(observation[-1], dict):
            raise ValueError("predict takes an observation, not the (observation, info) of reset.")
        array: Array = np.array(observation, order="C")
        if array.ndim >= 3:
            array = maybe_transpose(array, space)
        return array.reshape(-1, *space.shape or ()), is_vectorized_observation(array, space)
