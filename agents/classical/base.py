"""What the policy-gradient learners share: a policy network, acting, and checkpoints."""

import math
from collections import deque
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
import safetensors.torch
import torch
from pydantic import Field
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from rlsuite.agents import graphs, torch_state
from rlsuite.agents.abilities import EVERY_FORM, Abilities
from rlsuite.agents.batches import NO_MASKS, stack
from rlsuite.agents.classical.encodings import Actions, Observations
from rlsuite.agents.graphs import Graph
from rlsuite.agents.learner import Setup
from rlsuite.agents.losses import policy_gradient
from rlsuite.agents.schedules import Linear, Schedule, value_at
from rlsuite.core.documents import Schema
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.networks.compiled.network import CompiledNetwork
from rlsuite.networks.compiled.parameters import FlatParameters


class Settings(Schema):
    gamma: float = Field(default=0.99, ge=0, le=1)
    learning_rate: Schedule = Linear(start=2e-3, end=0)
    ent_coef: float = Field(default=0.0, ge=0)
    max_grad_norm: float = Field(default=10.0, gt=0)
    net_arch: list[Annotated[int, Field(ge=1, le=16_384)]] = Field(default=[64, 64], max_length=64)


class Step(NamedTuple):
    """One step of every copy. `after` is the input where it arrived, before any reset."""

    inputs: Array
    actions: Array
    outputs: Array
    rewards: Array
    after: Array
    terminated: Array
    dones: Array


def perceptron(widths: list[int], last_gain: float = 1.0) -> nn.Sequential:
    """Tanh layers with orthogonal weights, from `widths[0]` inputs to `widths[-1]` outputs."""
    layers: list[nn.Module] = []
    for index, (fan_in, fan_out) in enumerate(pairwise(widths)):
        layer, is_last = nn.Linear(fan_in, fan_out), index == len(widths) - 2
        nn.init.orthogonal_(layer.weight, last_gain if is_last else math.sqrt(2))
        nn.init.zeros_(layer.bias)
        layers += [layer] if is_last else [layer, nn.Tanh()]
    return nn.Sequential(*layers)


class Trained(nn.Module):
    """Towers on one input, as a compiled `network` with an Adam `optimizer`."""

    def __init__(self, towers: dict[str, Any], features: Any = None) -> None:
        super().__init__()
        for name, tower in towers.items():
            setattr(self, name, tower)
        self.optimizer = torch.optim.Adam(self.parameters(), eps=1e-5)
        self.network = CompiledNetwork(FlatParameters(self), [*towers.values()], features, self)

    def arrays(self) -> list[Array]:
        """The weights, Adam's moments and its count: all that an update changes."""
        optimizer: Any = self.network.optimizer
        return [self.network.parameters.values, optimizer.moments, optimizer.steps]

    def tensors(self) -> dict[str, torch.Tensor]:
        """Views of the same, by name and without the padding."""
        tensors: dict[str, torch.Tensor] = {}
        for name, weight in self.named_parameters():
            tensors[f"weights/{name}"] = weight
            for kind, moment in self.optimizer.state[weight].items():
                tensors[f"moments/{name}/{kind}"] = moment
        return tensors


class PolicyLearner:
    """`policy.network` gives the outputs that `policy_gradient` describes. The last is V(s)."""

    Settings: ClassVar[Any]
    abilities = Abilities(EVERY_FORM)
    uses_masks = has_memory = False
    can_sample = True
    export_name = "policy.safetensors"
    path = "compiled"

    def __init__(self, env: VecEnv, setup: Setup) -> None:
        self.settings = setup.checked(self.Settings)
        self.hyperparameters = self.settings.model_dump(mode="json")
        if setup.normalize_rewards or setup.device not in ("auto", "cpu"):
            raise InputError(
                "This algorithm runs on a CPU, and takes reward_scale for its rewards."
            )
        self.env, self.setup, self.steps = env, setup, 0
        self.random = np.random.default_rng(setup.seed)
        self.code, self.actions = Observations(env.observation_space), Actions(env.action_space)
        env.seed(setup.seed)
        if setup.normalize_observations:
            self.code.fit(env, setup.seed)
        with torch_state.seeded(setup.seed):
            self.parts = self._build()
        self.policy = self.parts["policy"]
        self.returns: deque[float] = deque(maxlen=100)
        self._inputs: Array | None = None

    def _value_tower(self) -> Any:
        return perceptron([self.code.width, *self.settings.net_arch, 1])

    def _build(self) -> dict[str, Trained]:
        towers: dict[str, Any] = {
            "actor": perceptron(
                [self.code.width, *self.settings.net_arch, self.actions.width], 0.01
            )
        }
        if self.actions.is_gaussian:
            towers["log_std"] = nn.Parameter(torch.zeros(self.actions.width))
        return {"policy": Trained(towers | {"value": self._value_tower()}, self.code.features)}

    def sample(self, outputs: Array, random: Any) -> Array:
        if self.actions.is_gaussian:
            noise = random.standard_normal((len(outputs), self.actions.width))
            return policy_gradient.sample_gaussian(outputs, noise)[0]
        return policy_gradient.sample_categorical(outputs, NO_MASKS, random.random(len(outputs)))[0]

    def restart(self) -> None:
        """The next step begins new episodes."""
        self._inputs = None

    def step(self) -> Step:
        """Act in every copy of the env."""
        inputs = self.code(self.env.reset()) if self._inputs is None else self._inputs
        outputs = self.policy.network.infer(inputs)
        actions = self.sample(outputs, self.random)
        observations, rewards, dones, infos = self.env.step(self.actions.for_env(actions))
        self._inputs = after = self.code(observations)
        terminated = dones
        if ended := dones.nonzero()[0].tolist():
            self.returns.extend(infos[index]["episode"]["r"] for index in ended)
            if cut := [index for index in ended if infos[index].get("TimeLimit.truncated")]:
                after, terminated = after.copy(), dones.copy()
                after[cut] = self.code(stack([infos[each]["terminal_observation"] for each in cut]))
                terminated[cut] = False
        return Step(inputs, actions, outputs, rewards, after, terminated, dones)

    def descend(self, part: Trained, delta: Array, progress: float, factor: float = 1.0) -> None:
        rate = value_at(self.settings.learning_rate, progress)
        part.optimizer.param_groups[0]["lr"] = rate * factor
        part.network.update(delta, self.settings.max_grad_norm)

    def improve(
        self, inputs: Array, actions: Array, advantages: Array, returns: Any, progress: float
    ) -> None:
        """θ += α·A·∇ log π(a | s), and V(s) moves toward `returns` unless those are None."""
        targets = np.zeros((len(inputs), 4), np.float32)
        targets[:, policy_gradient.ADVANTAGE] = advantages
        targets[:, policy_gradient.RETURN] = 0 if returns is None else returns
        delta, _ = policy_gradient.actor_critic_delta(
            self.policy.network.forward(inputs),
            actions.reshape(len(inputs), -1).astype(np.float32),
            NO_MASKS,
            targets,
            self.actions.is_gaussian,
            False,
            policy_gradient.OFF,
            policy_gradient.OFF,
            self.settings.ent_coef,
            0.0 if returns is None else 0.5,
        )
        self.descend(self.policy, delta, progress)

    def metrics(self) -> dict[str, float]:
        for part in self.parts.values():
            torch_state.check_finite(dict(part.named_parameters()))
        return {"rollout/ep_rew_mean": fmean(self.returns)} if self.returns else {}

    def action_probabilities(self, observations: Any, *, greedy: bool, **_: Any) -> Array:
        logits = self.policy.network.infer(self.code(observations))[:, :-1].astype(float)
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        weights = np.eye(logits.shape[1])[logits.argmax(axis=1)] if greedy else weights
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def predict(self, observations: Any, *, greedy: bool, **_: Any) -> tuple[Array, None]:
        outputs = self.policy.network.infer(self.code(observations))
        likeliest = outputs[:, : self.actions.width]
        if greedy:
            actions = likeliest if self.actions.is_gaussian else likeliest.argmax(axis=1)
        else:
            actions = self.sample(outputs, np.random)
        return self.actions.for_env(actions), None

    def get_state(self) -> dict[str, Any]:
        return {
            "steps": self.steps,
            "networks": torch_state.to_arrays({k: v.tensors() for k, v in self.parts.items()}),
            "scale": self.code.scale,
            "inputs": self._inputs,
            "returns": [*self.returns],
            "random": self.random.bit_generator.state,
        }

    def set_state(self, state: dict[str, Any], *, env_restored: bool) -> None:
        for name, part in self.parts.items():
            torch_state.load_weights(part.tensors(), state["networks"][name])
        self.code.scale[:] = state["scale"]
        self.steps, self._inputs = state["steps"], state["inputs"] if env_restored else None
        self.returns = deque(state["returns"], maxlen=100)
        self.random.bit_generator.state = state["random"]

    def graph(self, greedy: bool) -> Graph:
        policy: Any = self.policy
        is_gaussian = self.actions.is_gaussian

        def decide(observation: Any, noise: torch.Tensor | None = None) -> dict[str, torch.Tensor]:
            outputs = policy.actor(self.code.as_tensor(observation))
            if noise is not None and is_gaussian:
                outputs = graphs.gaussian(outputs, policy.log_std, noise)
            return self.actions.as_tensors(outputs, noise)

        inputs = graphs.noise_input(2 * self.actions.width if is_gaussian else 1)
        return Graph(decide, policy, {} if greedy else inputs)

    def export(self, path: Path) -> None:
        """The policy's layers by torch's names, and the mean and deviation of its inputs."""
        tensors = {name: each.clone() for name, each in self.policy.state_dict().items()}
        with path.open("xb") as file:
            file.write(safetensors.torch.save(tensors | {"scale": torch.tensor(self.code.scale)}))
