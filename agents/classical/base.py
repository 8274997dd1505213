"""What the policy-gradient learners share: a policy network, acting, and checkpoints."""

import math
from collections import deque
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Annotated, NamedTuple

import numpy as np
import safetensors.torch
import torch
from pydantic import Field
from stable_baselines3.common.type_aliases import PyTorchObs
from torch import nn

from rlsuite.agents import graphs, torch_state
from rlsuite.agents.abilities import EVERY_FORM, Abilities
from rlsuite.agents.batches import NO_MASKS, Observations, stack
from rlsuite.agents.classical.encodings import ActionDecoder, ObservationEncoder
from rlsuite.agents.deep.stepping import cut_short
from rlsuite.agents.graphs import Graph
from rlsuite.agents.learner import Learner, Setup, State
from rlsuite.agents.losses import policy_gradient
from rlsuite.agents.losses.policy_gradient import OFF
from rlsuite.agents.schedules import Linear, Schedule, value_at
from rlsuite.agents.vec_env import EpisodeMonitor
from rlsuite.core.documents import Schema
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.networks import Tape, optimizers, update
from rlsuite.networks.compiled.inputs import Encoder
from rlsuite.networks.compiled.layers import Tower
from rlsuite.networks.compiled.network import CompiledNetwork
from rlsuite.networks.compiled.parameters import FlatOptimizer, FlatParameters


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


def discounted_returns(rewards: Array, dones: Array, tails: Array, gamma: float) -> Array:
    """Gₜ = rₜ + γ·Gₜ₊₁, all [T, N]. Where an episode or the stretch stops, Gₜ₊₁ is `tails`."""
    stops = dones.copy()
    stops[-1] = True
    paid = rewards + np.float32(gamma) * tails * stops
    starts = np.roll(stops, 1, axis=0).astype(np.float32)
    nothing = np.zeros_like(paid)
    return policy_gradient.generalized_advantages(
        paid, nothing, starts, nothing[0], stops[-1], gamma, 1.0
    )


def perceptron(widths: list[int], last_gain: float = 1.0) -> nn.Sequential:
    """Tanh layers with orthogonal weights, from `widths[0]` inputs to `widths[-1]` outputs."""
    layers: list[nn.Module] = []
    for index, (fan_in, fan_out) in enumerate(pairwise(widths)):
        layer = nn.Linear(fan_in, fan_out)
        is_last = index == len(widths) - 2
        nn.init.orthogonal_(layer.weight, last_gain if is_last else math.sqrt(2))
        nn.init.zeros_(layer.bias)
        layers += [layer] if is_last else [layer, nn.Tanh()]
    return nn.Sequential(*layers)


class TrainableNetwork(nn.Module):
    """Towers on one input, as a compiled `network` with Adam, whose state `optimizer` names."""

    def __init__(self, towers: dict[str, Tower], features: Encoder | None) -> None:
        super().__init__()
        for name, tower in towers.items():
            setattr(self, name, tower)
        self.network = CompiledNetwork(FlatParameters(self), [*towers.values()], features)
        self.optimizer = optimizers.Adam(self.parameters(), eps=1e-5)
        self.flat_optimizer = FlatOptimizer(self.network.parameters, self.optimizer)

    def arrays(self) -> list[Array]:
        """The weights, Adam's moments and its count: all that an update changes."""
        flat = self.flat_optimizer
        return [self.network.parameters.values, flat.moments, flat.steps]

    def tensors(self) -> dict[str, torch.Tensor]:
        """Views of the same, by name and without the padding."""
        tensors: dict[str, torch.Tensor] = {}
        for name, weight in self.named_parameters():
            tensors[f"weights/{name}"] = weight
            for kind, moment in self.optimizer.state[weight].items():
                tensors[f"moments/{name}/{kind}"] = moment
        return tensors


class PolicyLearner(Learner):
    """`policy.network` gives the outputs that `policy_gradient` describes. The last is V(s)."""

    abilities = Abilities(EVERY_FORM)
    can_sample = True
    export_name = "policy.safetensors"
    path = "compiled"

    def __init__(self, env: EpisodeMonitor, setup: Setup) -> None:
        super().__init__(env, setup)
        if setup.normalize_rewards or setup.device not in ("auto", "cpu"):
            raise InputError(
                "This algorithm runs on a CPU, and takes reward_scale for its rewards."
            )
        self.setup = setup
        self.random = np.random.default_rng(setup.seed)
        self.encoder = ObservationEncoder(env.observation_space)
        self.actions = ActionDecoder(env.action_space)
        if setup.normalize_observations:
            self.encoder.fit(env, setup.seed)
        with torch_state.seeded(setup.seed):
            self.parts = self._build()
        self.policy = self.parts["policy"]
        self.returns: deque[float] = deque(maxlen=100)
        self._inputs: Array | None = None

    def _value_tower(self) -> Tower:
        return perceptron([self.encoder.width, *self.settings.net_arch, 1])

    def _build(self) -> dict[str, TrainableNetwork]:
        widths = [self.encoder.width, *self.settings.net_arch, self.actions.width]
        towers: dict[str, Tower] = {"actor": perceptron(widths, 0.01)}
        if self.actions.is_gaussian:
            towers["log_std"] = nn.Parameter(torch.zeros(self.actions.width))
        towers["value"] = self._value_tower()
        return {"policy": TrainableNetwork(towers, self.encoder.features)}

    def restart(self) -> None:
        """The next step begins new episodes."""
        self._inputs = None

    def step(self) -> Step:
        """Act in every copy of the env."""
        inputs = self.encoder(self.env.reset()) if self._inputs is None else self._inputs
        outputs = self.policy.network.infer(inputs)
        actions = self.actions.sample(outputs, self.random)
        observations, rewards, dones, infos = self.env.step(self.actions.for_env(actions))
        self._inputs = after = self.encoder(observations)
        terminated = dones
        if ended := dones.nonzero()[0].tolist():
            self.returns.extend(infos[index]["episode"]["r"] for index in ended)
            if cut := cut_short(infos, ended):
                after, terminated = after.copy(), dones.copy()
                after[list(cut)] = self.encoder(stack(list(cut.values())))
                terminated[list(cut)] = False
        return Step(inputs, actions, outputs, rewards, after, terminated, dones)

    def descend(
        self, part: TrainableNetwork, tape: Tape, delta: Array, progress: float, factor: float = 1.0
    ) -> None:
        rate = value_at(self.settings.learning_rate, progress)
        part.optimizer.param_groups[0]["lr"] = rate * factor
        update(part.network, part.flat_optimizer, tape, delta, self.settings.max_grad_norm)

    def improve(
        self, inputs: Array, actions: Array, gains: Array, returns: Array | None, progress: float
    ) -> None:
        """θ += α·gain·∇ log π(a | s), and V(s) moves toward `returns` unless those are None."""
        targets = np.zeros((len(inputs), 4), np.float32)
        targets[:, policy_gradient.ADVANTAGE] = gains
        targets[:, policy_gradient.RETURN] = 0 if returns is None else returns
        outputs, tape = self.policy.network.forward(inputs)
        taken = actions.reshape(len(inputs), -1).astype(np.float32)
        evaluation = self.actions.distribution.evaluate(outputs, NO_MASKS, taken)
        vf_coef = 0.0 if returns is None else 0.5
        delta, _ = policy_gradient.actor_critic_delta(
            outputs, evaluation, targets, False, OFF, OFF, self.settings.ent_coef, vf_coef
        )
        self.descend(self.policy, tape, delta, progress)

    def metrics(self) -> dict[str, float]:
        for part in self.parts.values():
            torch_state.check_finite(dict(part.named_parameters()))
        return {"rollout/ep_rew_mean": fmean(self.returns)} if self.returns else {}

    def action_probabilities(
        self, observations: Observations, *, greedy: bool, **_: object
    ) -> Array:
        outputs = self.policy.network.infer(self.encoder(observations))
        if greedy:
            return np.eye(self.actions.width)[self.actions.distribution.mode(outputs, NO_MASKS)]
        return self.actions.probabilities(outputs.astype(float))

    def predict(
        self, observations: Observations, *, greedy: bool, **_: object
    ) -> tuple[Array, None]:
        outputs = self.policy.network.infer(self.encoder(observations))
        if greedy:
            actions = self.actions.distribution.mode(outputs, NO_MASKS)
        else:
            actions = self.actions.sample(outputs, np.random)
        return self.actions.for_env(actions), None

    def get_state(self) -> State:
        return {
            "steps": self.steps,
            "networks": torch_state.to_arrays({k: v.tensors() for k, v in self.parts.items()}),
            "scale": self.encoder.scale,
            "inputs": self._inputs,
            "returns": [*self.returns],
            "random": self.random.bit_generator.state,
        }

    def set_state(self, state: State, *, env_restored: bool) -> None:
        for name, part in self.parts.items():
            torch_state.load_weights(part.tensors(), state["networks"][name])
        self.encoder.scale[:] = state["scale"]
        self.steps = state["steps"]
        self._inputs = state["inputs"] if env_restored else None
        self.returns = deque(state["returns"], maxlen=100)
        self.random.bit_generator.state = state["random"]

    def graph(self, greedy: bool) -> Graph:
        policy = self.policy
        is_gaussian = self.actions.is_gaussian

        def decide(
            observation: PyTorchObs, noise: torch.Tensor | None = None
        ) -> dict[str, torch.Tensor]:
            outputs = policy.get_submodule("actor")(self.encoder.as_tensor(observation))
            if noise is not None and is_gaussian:
                outputs = graphs.gaussian(outputs, policy.get_parameter("log_std"), noise)
            return self.actions.as_tensors(outputs, noise)

        inputs = graphs.noise_input(2 * self.actions.width if is_gaussian else 1)
        return Graph(decide, policy, {} if greedy else inputs)

    def export(self, path: Path) -> None:
        """The policy's layers by torch's names, and the mean and deviation of its inputs."""
        tensors = {name: each.clone() for name, each in self.policy.state_dict().items()}
        tensors["scale"] = torch.tensor(self.encoder.scale)
        with path.open("xb") as file:
            file.write(safetensors.torch.save(tensors))
