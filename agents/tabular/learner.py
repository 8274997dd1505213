"""The tabular algorithms as `Learner`s."""

import csv
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces

from rlsuite.agents import graphs, planning
from rlsuite.agents.abilities import Abilities
from rlsuite.agents.graphs import Graph
from rlsuite.agents.learner import Label, Learner, Setup, State, ValueTable
from rlsuite.agents.losses import categorical
from rlsuite.agents.schedules import value_at
from rlsuite.agents.tabular import settings, steps
from rlsuite.agents.tabular.experience import (
    Experience,
    estimated_model,
    is_consistent,
    no_experience,
    with_room,
)
from rlsuite.agents.tabular.states import Rows
from rlsuite.agents.vec_env import EpisodeMonitor, bare_env
from rlsuite.core.documents import Schema
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.core.random_streams import random_stream
from rlsuite.envs.gridworld.vector import GridworldVectorEnv

_LEGS, _LONGEST_LEG = 1000, 200_000
"""Schedules move, and the pipeline gets its turn, between legs."""
_COUNTERS = "chosen_action", "episode_length", "episodes"


class Tabular(Learner):
    """`memory.q` is the table, and `rows` says which row an observation is."""

    method: ClassVar[int]
    Settings: ClassVar[type[Schema]] = settings.Control
    abilities = Abilities(("discrete",), unused=("device",))
    export_name = "table.csv"

    def __init__(self, env: EpisodeMonitor, setup: Setup) -> None:
        super().__init__(env, setup)
        if env.num_envs != 1 or setup.normalize_observations or setup.normalize_rewards:
            raise InputError(
                "A table learns from one env as it is: leave out n_envs and normalize."
            )
        self.rows = Rows(env.observation_space)
        self._seed, self._shape = setup.seed, (self.rows.capacity, spaces.flatdim(env.action_space))
        self.memory, self.experience = self._blank()
        native = bare_env(env)
        self._grid = native if type(native) is GridworldVectorEnv and self.rows.is_direct else None
        self.path = "compiled" if self._grid else "table"
        self._state: int | None = None
        self._earned = 0.0

    def _blank(self) -> tuple[steps.Memory, Experience]:
        q = np.full(self._shape, first := self.settings.initial_value * self.env.reward_scale)
        memory = steps.Memory(
            q=q,
            other=q.copy() if self.method == steps.DOUBLE_Q else q,
            v=np.full(len(q), first),
            visits=np.zeros(q.shape, np.int64),
            stream=np.array([random_stream(self._seed + 1)]),
            counters=np.array([-1, 0, 0]),
            states=np.zeros(0, np.int64),
            rewards=np.zeros(0),
            alphas=np.zeros(0),
        )
        return memory, no_experience(q.size if self.method >= steps.DYNA_Q else 0)

    def _rule(self, progress: float) -> steps.UpdateRule:
        own = self.settings
        alpha = value_at(getattr(own, "learning_rate", 0), progress)
        epsilon = value_at(getattr(own, "epsilon", 0), progress)
        patience, planning = (
            getattr(own, "patience", 0) or np.inf,
            getattr(own, "planning_steps", 0),
        )
        return steps.UpdateRule(self.method, own.gamma, alpha, float(patience), epsilon, planning)

    def _make_room(self, count: int) -> None:
        if self.method >= steps.DYNA_Q:
            self.experience = with_room(self.experience, count)
        memory, length = self.memory, self.memory.counters[steps.LENGTH]
        if self.method == steps.MONTE_CARLO and length + count > len(memory.states):
            longer = (np.pad(each, (0, length + count)) for each in memory[-3:])
            self.memory = steps.Memory(*memory[:-3], *longer)

    def _step_env(self, rule: steps.UpdateRule, count: int) -> float:
        memory, experience, rows, total = self.memory, self.experience, self.rows, 0.0
        for _ in range(count):
            state = self._state
            action = steps.act(rule, memory, state)  # type: ignore[arg-type]
            [observation], rewards, [done], [info] = self.env.step(np.array([action]))
            self._state = after = rows.meet(observation)
            cut, reward = bool(done and info["TimeLimit.truncated"]), float(rewards[0])
            after = rows.meet(info["terminal_observation"]) if cut else after
            ended = bool(done) and not cut
            steps.learn(rule, memory, experience, state, action, reward, after, ended, cut)  # type: ignore[arg-type]
            total += reward
        return total

    def _leg(self, count: int, total_steps: int) -> None:
        self._make_room(count)
        rule = self._rule(self.steps / total_steps)
        if self._grid:
            arguments = count, self.env.reward_scale, self._grid.copies
            self._earned += steps.on_gridworld(rule, self.memory, self.experience, *arguments)
            self._state = int(self._grid.states[0])
        else:
            self._earned += self._step_env(rule, count)
        self.steps += count

    def learn(self, total_steps: int, between_updates: Callable[[], None]) -> None:
        if self._state is None:
            self._state = self.rows.meet(self.env.reset()[0])
        leg = min(-(-total_steps // _LEGS), _LONGEST_LEG)
        while self.steps < total_steps:
            between_updates()
            self._leg(min(leg, total_steps - self.steps), total_steps)

    def restart(self) -> None:
        self._state = self.rows.meet(self.env.reset()[0])
        self.memory.counters[[steps.ACTION, steps.LENGTH]] = -1, 0

    @property
    def episodes(self) -> int:
        return int(self.memory.counters[steps.EPISODES])

    def action_values(self) -> Array:
        """[rows, A], in the env's own units."""
        q, other = (each[: self.rows.used] for each in self.memory[:2])
        return np.asarray((q + other) / 2 / self.env.reward_scale)

    def state_values(self) -> Array:
        return np.asarray(self.action_values().max(axis=1))

    def value_table(self) -> ValueTable | None:
        if not self.rows.is_direct:
            return None
        policy = self.memory.q if self.abilities.only_predicts else None
        visited = np.asarray(self.memory.visits.any(axis=1))
        return ValueTable(self.state_values(), visited, self.settings.gamma, policy)

    def metrics(self) -> dict[str, float]:
        """The return is the mean since the start: what has been earned while learning."""
        if not np.isfinite(self.state_values()).all():
            raise FloatingPointError("The table's values are not finite.")
        mean = self._earned / self.env.reward_scale / max(self.episodes, 1)
        return {"rollout/episodes": self.episodes, "rollout/return_while_learning": mean}

    def action_probabilities(self, observations: Array, **_: object) -> Array:
        return self._probabilities(self.rows.find(observations))

    def _probabilities(self, rows: Array) -> Array:
        best = (self.memory.q[rows] + self.memory.other[rows]).argmax(axis=1)
        return np.asarray(np.eye(self.memory.q.shape[1])[best])

    def predict(self, observations: Array, **_: object) -> tuple[Array, None]:
        chances = self.action_probabilities(observations)
        return categorical.draw(chances, np.random.random(len(chances))), None

    def _filled(self) -> dict[str, Array]:
        """Views of the part of each array that is in use."""
        memory, used, length = self.memory, self.rows.used, self.memory.counters[steps.LENGTH]
        model, pairs = self.experience, used * memory.q.shape[1]
        outcomes = model.sizes[1] + 1
        arrays = {name: getattr(memory, name)[:used] for name in ("q", "other", "v", "visits")}
        for name in ("states", "rewards", "alphas"):
            arrays[f"episode/{name}"] = getattr(memory, name)[:length]
        for name in ("first", "visits", "tried"):
            arrays[f"pairs/{name}"] = getattr(model, name)[:pairs]
        for column, name in enumerate(("pair", "successor", "count", "next")):
            arrays[f"outcomes/{name}"] = model.outcomes[:outcomes, column]
        return arrays | {"outcomes/reward": model.rewards[:outcomes], "stream": memory.stream}

    def get_state(self) -> State:
        return {
            "steps": self.steps,
            "state": self._state,
            "earned": self._earned,
            "observations": np.array([*self.rows.known], np.int64),
            "counters": dict(zip(_COUNTERS, self.memory.counters.tolist(), strict=True)),
            "pairs_tried": int(self.experience.sizes[0]),
            **self._filled(),
        }

    def set_state(self, state: State, *, env_restored: bool) -> None:
        self.rows.known = {
            tuple(key): n + 1 for n, key in enumerate(state["observations"].tolist())
        }
        self.memory, self.experience = self._blank()
        self._make_room(max(len(state["episode/states"]), len(state["outcomes/reward"])))
        self.memory.counters[:] = [state["counters"][name] for name in _COUNTERS]
        self.experience.sizes[:] = state["pairs_tried"], len(state["outcomes/reward"]) - 1
        for name, array in self._filled().items():
            array[:] = state[name]
        self.steps, self._earned = state["steps"], state["earned"]
        self._state = state["state"] if env_restored else None
        if not env_restored:
            self.memory.counters[[steps.ACTION, steps.LENGTH]] = -1, 0
        self._check_indices()

    def _check_indices(self) -> None:
        """The kernels check no bounds, so a damaged checkpoint must stop here."""
        (states, actions), (action, length, _) = self._shape, self.memory.counters
        places = np.append(self.memory.states, self._state or 0)
        fits = -1 <= action < actions and length >= 0 and 0 <= places.min() <= places.max() < states
        if not (fits and is_consistent(self.experience, states)):
            raise ValueError("it has a state or an action that is not in the table")

    def _table(self, action_label: Label) -> tuple[list[str], Array]:
        values = self.action_values()
        labels = (np.ravel(action_label(action)) for action in range(values.shape[1]))
        return [" ".join(["action", *map(str, label)]) for label in labels], values

    def graph(self, greedy: bool) -> Graph:
        """It samples if the table's policy does, as one that is only evaluated may."""
        known = self.rows.known
        probabilities = self._probabilities(np.arange(self.rows.used))
        logits = torch.tensor(probabilities, dtype=torch.float32).log().clamp(min=-1e30)
        vectors = torch.tensor(np.array([*known], np.int64))

        def decide(
            observation: torch.Tensor, noise: torch.Tensor | None = None
        ) -> dict[str, torch.Tensor]:
            rows = observation
            if not self.rows.is_direct:  # row 0 stands for any vector that was never met
                matches = (observation[:, None].long() == vectors).all(dim=2)
                rows = (matches * torch.arange(1, len(known) + 1)).sum(dim=1)
            if noise is None:
                return {"action": logits.argmax(dim=1)[rows]}
            return {"action": graphs.draw(logits[rows], noise[:, 0])}

        samples = (probabilities.max(axis=1) < 1).any()
        return Graph(decide, None, graphs.noise_input(1) if samples else {})

    def export(self, path: Path) -> None:
        self.export_with_labels(path, lambda observation: observation, lambda action: action)

    def export_with_labels(self, path: Path, observation_label: Label, action_label: Label) -> None:
        """The table as CSV, a row for each observation."""
        names, values = self._table(action_label)
        rows: Iterable[tuple[Any, int]] = self.rows.known.items() or enumerate(range(len(values)))
        with path.open("x", newline="", encoding="utf-8") as file:
            (writer := csv.writer(file)).writerow(["observation", *names])
            for observation, row in rows:
                label = " ".join(map(str, np.ravel(observation_label(observation))))
                writer.writerow([label, *values[row].tolist()])


class Sarsa(Tabular):
    method, Settings = steps.SARSA, settings.OnPolicy


class ExpectedSarsa(Tabular):
    method, Settings = steps.EXPECTED_SARSA, settings.OnPolicy


class QLearning(Tabular):
    method = steps.Q_LEARNING


class DoubleQLearning(Tabular):
    method = steps.DOUBLE_Q


class DynaQ(Tabular):
    method, Settings = steps.DYNA_Q, settings.Dyna


class ModelBased(Tabular):
    """Certainty equivalence: act on the exact solution of the model estimated so far."""

    method, Settings = steps.MODEL_BASED, settings.Planned

    def _leg(self, count: int, total_steps: int) -> None:
        super()._leg(count, total_steps)
        plans = self.settings.plans
        if self.steps * plans // total_steps > (self.steps - count) * plans // total_steps:
            q, untried = self.memory.q[: self.rows.used], self.settings.initial_value
            model = estimated_model(
                self.experience, len(q), q.shape[1], untried * self.env.reward_scale
            )
            gamma = min(self.settings.gamma, 1 - 1e-9)  # an estimate may have endless loops
            q[:] = planning.action_values(
                model, planning.value_iteration(model, gamma).values, gamma
            )


class TDPrediction(Tabular):
    """Estimates the values of a fixed policy, whose probabilities `memory.q` holds."""

    method, Settings = steps.TD_ZERO, settings.Prediction
    abilities = Tabular.abilities._replace(only_predicts=True)

    def _blank(self) -> tuple[steps.Memory, Experience]:
        memory, experience = super()._blank()
        q, policy = memory.q, self.settings.policy
        q[:] = 1 / q.shape[1]
        if policy != "random":
            rows = [np.arange(q.shape[1]) == each if type(each) is int else each for each in policy]
            fits = len(rows) == len(q) and all(len(each) == q.shape[1] for each in rows)
            if not fits or np.min(rows) < 0 or not np.allclose(np.sum(rows, axis=1), 1):
                raise InputError(f"policy: expected {len(q)} actions, or rows of probabilities.")
            q[:] = rows
        return memory, experience

    def state_values(self) -> Array:
        return np.asarray(self.memory.v[: self.rows.used] / self.env.reward_scale)

    def _probabilities(self, rows: Array) -> Array:
        return np.asarray(self.memory.q[rows])

    def _table(self, action_label: Label) -> tuple[list[str], Array]:
        return ["value"], self.state_values()[:, None]


class MonteCarloPrediction(TDPrediction):
    method = steps.MONTE_CARLO
