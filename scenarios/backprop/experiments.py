"""The experiments. As in the textbooks, δ is target − output, and weights move by +α·δ·o."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from rlsuite.agents import torch_state
from rlsuite.agents.classical.base import perceptron
from rlsuite.agents.planning import random_policy
from rlsuite.agents.tabular.updates import td_zero
from rlsuite.core.kernels import Array
from rlsuite.networks.compiled.network import CompiledNetwork
from rlsuite.networks.compiled.parameters import FlatParameters
from rlsuite.scenarios.gridworld.problem import Problem

TARGET, RATES = 3.0, (0.1, 0.6, 1.7, 2.1)
WIDTHS = [3, 5, 4, 2]
MAP = "sutton-barto"

_CURVE_POINTS = 100


class Descent:
    """A compiled network that learns by plain gradient descent, one example at a time."""

    def __init__(self, layers: nn.Sequential, biases: bool = True) -> None:
        self.layers = layers
        self.flat = FlatParameters(layers)
        self.network = CompiledNetwork(self.flat, [layers])
        self._trained = np.ones_like(self.flat.values)
        if not biases:
            for bias in self.of_biases(self._trained):
                bias.fill(0)

    def of_biases(self, flat: Array) -> list[Array]:
        """Views of each bias's part of an array that is laid out like the weights."""
        return [view.numpy() for view in self.flat.views(flat).values() if view.dim() == 1]

    def __call__(self, inputs: Array) -> Array:
        return self.network.infer(inputs.reshape(-1, inputs.shape[-1]))

    def changes(self, inputs: Array, target: Array | float) -> Array:
        """δ·o for every weight: minus the gradient of ½·(target − output)²."""
        output, tape = self.network.forward(inputs[None])
        self.network.backward(tape, (target - output).astype(np.float32))
        return self.flat.gradient()

    def learn(self, inputs: Array, target: float, alpha: float) -> None:
        """W += α·δ·o."""
        self.flat.values += np.float32(alpha) * self._trained * self.changes(inputs, target)


def _linear(inputs: int) -> Descent:
    layer = nn.Linear(inputs, 1)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return Descent(nn.Sequential(layer), biases=False)


def one_parameter(rate: float, steps: int = 12) -> Array:
    """The values that w takes in descending ½·(TARGET − w)² from 0."""
    model = _linear(1)
    one = np.ones(1, np.float32)
    path = [model(one).item()]
    for _ in range(steps):
        model.learn(one, TARGET, rate)
        path.append(model(one).item())
    return np.array(path)


class Deltas(NamedTuple):
    """For each layer, from the first."""

    ours: list[Array]
    autograd: list[Array]


def layer_deltas(seed: int) -> Deltas:
    """On one random example. A bias has an input of 1, so its change is its unit's δ."""
    with torch_state.seeded(seed):
        model = Descent(perceptron(WIDTHS))
        inputs, target = torch.randn(WIDTHS[0]), torch.randn(WIDTHS[-1])
    signal = inputs
    sums = []
    for layer in model.layers:
        signal = layer(signal)
        if isinstance(layer, nn.Linear):
            sums.append(signal)
    slopes = torch.autograd.grad(0.5 * ((target - signal) ** 2).sum(), sums)
    ours = model.of_biases(model.changes(inputs.numpy(), target.numpy()))
    return Deltas(ours, [-each.numpy() for each in slopes])


class Values(NamedTuple):
    problem: Problem
    true: Array
    steps: Array
    curves: dict[str, Array]
    """Each learner's estimates [len(steps), S]."""


def learn_values(steps: int, seed: int) -> Values:
    """The random policy's values, from one walk that every learner sees."""
    problem = Problem(layout=MAP)
    random = np.random.default_rng(seed)
    true = problem.evaluate(random_policy(problem.model)).values
    features = np.eye(len(true), dtype=np.float32)
    table = np.zeros(len(true))
    with torch_state.seeded(seed):
        regression, deep = (Descent(perceptron([len(true), 32, 1], 0.1)) for _ in range(2))
        linear = _linear(len(true))
    marks = np.linspace(0, steps, _CURVE_POINTS + 1).astype(int)
    state, _ = problem.env.reset(seed=seed)
    names = ("Regression", "Tabular TD", "TD through a network", "TD through a linear network")
    curves: list[list[Array]] = []
    for step in range(steps + 1):
        if step == marks[len(curves)]:
            estimates = [each(features)[:, 0] for each in (regression, deep, linear)]
            curves.append([estimates[0], table.copy(), *estimates[1:]])
        after, reward, *_ = problem.env.step(int(random.integers(4)))
        alpha = 0.2 * (1 - step / steps) ** 2
        regression.learn(features[state], true[state], alpha / 20)
        td_zero(table, state, reward, after, problem.gamma, alpha)
        for model, rate in [(deep, alpha / 20), (linear, alpha)]:
            target = reward + problem.gamma * model(features[after]).item()
            model.learn(features[state], target, rate)
        state = after
    return Values(problem, true, marks, dict(zip(names, np.swapaxes(curves, 0, 1), strict=True)))
