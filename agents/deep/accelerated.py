"""What our SB3 subclasses share: the choice of path, and the networks that serve it."""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Generic, Self, TypeVar

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.preprocessing import maybe_transpose
from stable_baselines3.common.utils import is_vectorized_observation
from stable_baselines3.common.vec_env import DummyVecEnv

from rlsuite.agents.batches import Observations
from rlsuite.agents.deep import stock
from rlsuite.agents.deep.snapshot import Snapshot
from rlsuite.agents.deep.stepping import LEAN_STEP_REPLACES, Infos
from rlsuite.agents.deep.trunks import chain_of
from rlsuite.agents.torch_state import to_arrays
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.networks import Network, NotCompilableError
from rlsuite.networks.compiled.parameters import Compiled, FlatOptimizer, FlatParameters
from rlsuite.networks.compiled.threads import both_cores

Networks = TypeVar("Networks", bound=tuple[Any, ...])
"""An algorithm's networks and their optimizers. The first is the network that acts."""
Method = TypeVar("Method", bound=Callable[..., object])

# Where only the env could alter the model, updates a few steps apart share one look at it.
_STEPS_BETWEEN_CHECKS = 64

# SB3's methods that lie outside its loops. Overriding any other takes the slower path.
_FREE_TO_OVERRIDE = frozenset(
    {
        *("learn", "dump_logs", "_dump_logs", "set_logger", "set_random_seed"),
        *("get_env", "set_env", "_wrap_env", "get_vec_normalize_env"),
        *("save", "load", "get_parameters", "set_parameters"),
        *("save_replay_buffer", "load_replay_buffer"),
        *("_excluded_save_params", "_get_torch_save_params"),
        *("_setup_model", "_setup_learn", "_setup_lr_schedule", "_init_callback"),
        *("_create_aliases", "_convert_train_freq", "_get_policy_from_name"),
        "_maybe_recommend_cpu",
    }
)


def extends(original: Callable[..., object]) -> Callable[[Method], Method]:
    """Give `def method(self, *args, ours=…, **kwargs)` the signature of `original`, plus ours."""

    def decorate(method: Method) -> Method:
        signature, own = inspect.signature(original), inspect.signature(method).parameters.values()
        added = [each for each in own if each.kind is each.KEYWORD_ONLY]
        merged = signature.replace(parameters=[*signature.parameters.values(), *added])
        method.__signature__ = merged  # type: ignore[attr-defined]
        return method

    return decorate


def _may_call_ours(name: str, override: object) -> bool:
    """False for a function that neither names the method, nor uses `super()` or a closure."""
    function = getattr(override, "__func__", override)
    if not inspect.isfunction(function):
        return True
    return name in function.__code__.co_names or function.__closure__ is not None


class Binding(Generic[Networks]):
    """A choice of path, with its networks, and the model as it was when the choice was made."""

    def __init__(self, networks: Networks | None, path: str, snapshot: Snapshot) -> None:
        self.networks = networks
        self.path = path
        self.snapshot = snapshot
        self.is_compiled = path == "compiled"
        self.actor: Network | None = networks[0] if networks else None
        self.short_cuts: Any = None
        """What a loop has found of quicker ways through its env."""
        self.weights = _weights_of(networks or ())
        self.optimizers = [each for each in _parts(networks or ()) if type(each) is FlatOptimizer]

    def can_act(self) -> bool:
        """Whether the actor still computes what the model's own would."""
        same_weights = not self.weights or self.weights[0].is_current()
        return same_weights and self.snapshot.same_structure()

    def has_same_weights(self) -> bool:
        return all(map(FlatParameters.is_current, self.weights))

    def can_learn(self) -> bool:
        return (
            self.snapshot.same_structure()
            and self.snapshot.same_frozen()
            and self.has_same_weights()
            and all(map(FlatOptimizer.is_current, self.optimizers))
        )


def _parts(networks: tuple[object, ...]) -> list[object]:
    return [part for each in networks for part in (each if isinstance(each, tuple) else [each])]


def _weights_of(networks: tuple[object, ...]) -> list[FlatParameters]:
    holders = [each for each in _parts(networks) if isinstance(each, Compiled | FlatOptimizer)]
    return list(dict.fromkeys(each.parameters for each in holders))


def _require_whole(networks: tuple[object, ...]) -> None:
    for parameters in _weights_of(networks):
        if not parameters.is_current():
            raise NotCompilableError("its networks share parameters")
        unused = set(parameters.tensors) - parameters.used
        if parameters.used and any(tensor.requires_grad for tensor in unused):
            raise NotCompilableError("it has parameters that no layer uses")


class Accelerated(BaseAlgorithm, Generic[Networks]):
    """An SB3 algorithm that takes one of three paths.

    `compiled`: our loops on compiled networks. `torch`: our loops on torch modules, when an option
    of ours is on and the model cannot be compiled. `sb3`: the inherited methods.

    `learn` inspects the model. A snapshot then tells when it must be inspected again.
    """

    use_masks = False
    _binding: Binding[Networks] | None = None
    _unobserved = False
    """True while `learn` runs with no callback of a user's, which could read or alter the model."""

    _next_check = 0
    _unsaved: tuple[str, ...] = ("_binding", "_unobserved", "_next_check")

    def _compile(self) -> Networks:
        """The compiled networks, or a `NotCompilableError`."""
        raise NotImplementedError

    def _wrap_torch(self) -> Networks | None:
        """The torch networks, if an option of ours needs them."""
        return None

    def _helpers(self) -> list[object]:
        """The objects beside the networks whose methods the compiled path stands in for."""
        raise NotImplementedError

    def _optimizers(self) -> list[torch.optim.Optimizer]:
        held = [vars(module).get("optimizer") for module in self.policy.modules()]
        return [each for each in held if isinstance(each, torch.optim.Optimizer)]

    def _require_stock(self) -> None:
        """Raise a `NotCompilableError` if the compiled path would skip any code of a user's."""
        parents = ("stable_baselines3.", "sb3_contrib.")
        inherited = next(kind for kind in type(self).__mro__ if kind.__module__.startswith(parents))
        stock.require_no_overrides(self, stock.methods_of(inherited) - _FREE_TO_OVERRIDE)
        stock.require_no_hooks(self.policy, self._optimizers())
        modules = [each for each in self.policy.modules() if chain_of(each) is None]
        for part in [*modules, *self._helpers()]:
            stock.require_no_overrides(part)
        for optimizer in self._optimizers():  # a torch LR scheduler, too, wraps `step`
            stock.require_no_overrides(optimizer, ("step", "zero_grad"))
        if type(self.env) is DummyVecEnv:
            stock.require_no_overrides(self.env, LEAN_STEP_REPLACES)

    def _choose_path(self) -> tuple[Networks | None, str]:
        try:
            compiled = self._compile()
            self._require_stock()
            _require_whole(compiled)
        except NotCompilableError as reason:
            networks = self._wrap_torch()
            if networks is None:
                return None, f"sb3 ({reason})"
            for name, override in stock.overrides(self, ("train", "collect_rollouts")):
                if not _may_call_ours(name, override):
                    raise InputError(
                        f"{type(self).__name__}.{name} replaces the method that applies use_masks "
                        f"and DQN's switches. Call super().{name} in it, or turn those off."
                    ) from None
            return networks, f"torch ({reason})"
        return compiled, "compiled"

    def _take_snapshot(self) -> Snapshot:
        optimizers = self._optimizers()
        parts: list[object] = [self, self.env, self.action_space]
        parts += [*self.policy.modules(), *self._helpers(), *optimizers]
        parts += [each for each in vars(self).values() if isinstance(each, torch.Tensor)]
        groups = [group for optimizer in optimizers for group in optimizer.param_groups]
        trained = [tensor for group in groups for tensor in group["params"]]
        tensors = dict.fromkeys([*trained, *self.policy.parameters()])
        return Snapshot([part for part in parts if hasattr(part, "__dict__")], tensors)

    def _bind(self, acting_only: bool = False) -> Binding[Networks]:
        """Choose the path, again if the model has changed since."""
        binding = self._binding
        if binding and (binding.can_act() if acting_only else binding.can_learn()):
            return binding
        self._binding = None
        self._next_check = 0
        networks, path = self._choose_path()
        self._binding = Binding(networks, path, self._take_snapshot())
        return self._binding

    def _recent_binding(self) -> Binding[Networks]:
        """For rollouts. Without a callback of a user's, the checks before updates suffice."""
        binding = self._binding if self._unobserved else None
        return binding or self._bind(acting_only=True)

    def _show_gradients(self) -> None:
        """Leave the last update's gradients in `.grad`, as autograd would have."""
        if self._binding:
            for optimizer in self._binding.optimizers:
                optimizer.show_gradients()

    def _end_training(self) -> None:
        if not self._unobserved:
            self._show_gradients()

    def _networks(self) -> Networks | None:
        """The networks for an update."""
        binding = self._binding
        is_recent = self._unobserved and self.num_timesteps < self._next_check
        if not (binding and is_recent and binding.has_same_weights()):
            binding = self._bind()
            self._next_check = self.num_timesteps + _STEPS_BETWEEN_CHECKS
        return binding.networks

    @property
    def path(self) -> str:
        """`compiled`, or `torch` or `sb3` followed by the reason in brackets."""
        return self._bind().path

    def learn(self, *args: Any, **kwargs: Any) -> Self:
        self._binding = None
        self._unobserved = False
        if self.use_masks and self.env is not None and not self.env.has_attr("action_masks"):
            raise InputError("use_masks needs an env with an `action_masks` method.")
        try:
            with both_cores() if self.path == "compiled" else nullcontext():
                return super().learn(*args, **kwargs)  # type: ignore[safe-super]
        finally:
            self._unobserved = False
            self._show_gradients()

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        total_timesteps, callback = super()._setup_learn(*args, **kwargs)
        self._next_check = 0
        self._unobserved = self._bind().is_compiled and not stock.runs_users_code(callback)
        if self.verbose >= 1:
            self.logger.info(f"Using the {self.path} path")
        return total_timesteps, callback

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), *self._unsaved]

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_binding": None, "_replay": None, "_unobserved": False}

    def _noise_is_due(self, steps: int) -> bool:
        """Whether gSDE draws anew after that many `steps` of a rollout."""
        return self.sde_sample_freq > 0 and steps % self.sde_sample_freq == 0

    def _record_episodes(self, infos: Infos, dones: Array, any_ended: bool) -> None:
        """`_update_info_buffer`, at the steps where it has something to record."""
        # A monitor below a wrapper that resets by itself reports episodes where nothing is done.
        if not any_ended:
            for info in infos:
                if "episode" in info:
                    break
            else:
                return
        self._update_info_buffer(infos, dones)

    def _as_batch(self, observation: Observations) -> tuple[Observations, bool]:
        """What `predict` was given, as a batch, and whether it was one already."""
        space = self.observation_space
        if type(observation) is np.ndarray and type(space) is spaces.Box:
            if observation.shape == space.shape:
                return np.array(observation[None], order="C"), False
        elif isinstance(space, spaces.Dict) or isinstance(observation, dict):
            tensors, vectorized = self.policy.obs_to_tensor(observation)
            return to_arrays(tensors), vectorized
        given: object = observation
        if isinstance(given, tuple) and len(given) == 2 and type(given[1]) is dict:
            self.policy.predict(observation)  # raises SB3's own advice
        array: Array = np.array(observation, order="C")
        if array.ndim >= 3:
            array = maybe_transpose(array, space)
        return array.reshape(-1, *space.shape or ()), is_vectorized_observation(array, space)
