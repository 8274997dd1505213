"""One step of any tabular learner, and a loop of them that never leaves a gridworld's kernels."""

from typing import NamedTuple

import numpy as np

from rlsuite.agents.tabular import updates
from rlsuite.agents.tabular.experience import ENDED, Experience, imagine, record
from rlsuite.core.kernels import Array, kernel, leaf_kernel
from rlsuite.core.random_streams import uniform
from rlsuite.envs.gridworld import dynamics

TD_ZERO, MONTE_CARLO, SARSA, EXPECTED_SARSA, Q_LEARNING, DOUBLE_Q, DYNA_Q, MODEL_BASED = range(8)

ACTION, LENGTH, EPISODES = range(3)
"""In `counters`: the action already chosen or −1, this episode's steps, and the episodes ended."""


class UpdateRule(NamedTuple):
    method: int
    gamma: float
    alpha: float
    patience: float
    epsilon: float
    planning_steps: int


class Memory(NamedTuple):
    q: Array
    """[S, A]. For prediction, the fixed policy's probabilities."""
    other: Array
    """Double Q-learning's second table. For the rest it is `q` itself."""
    v: Array
    """[S], for prediction."""
    visits: Array
    """[S, A]."""
    stream: Array
    counters: Array
    states: Array
    rewards: Array
    alphas: Array
    """These three are for Monte Carlo, and hold this episode's steps."""


@leaf_kernel
def choose(rule: UpdateRule, memory: Memory, state: int) -> int:
    """From the fixed policy, or ε-greedily."""
    q, draw = memory.q, uniform(memory.stream, 0)
    if rule.method <= MONTE_CARLO:
        action = 0
        while action < q.shape[1] - 1 and draw >= q[state, action]:
            draw, action = draw - q[state, action], action + 1
        return action
    if draw < rule.epsilon:
        return int(uniform(memory.stream, 0) * q.shape[1])
    return updates.greedy_action(q, memory.other, state, memory.stream)


@leaf_kernel
def act(rule: UpdateRule, memory: Memory, state: int) -> int:
    """SARSA has chosen already, in its last update."""
    chosen = memory.counters[ACTION]
    return chosen if chosen >= 0 else choose(rule, memory, state)


@leaf_kernel
def step_size(rule: UpdateRule, memory: Memory, s: int, a: int) -> float:
    """α / (1 + N(s, a) / patience). Falling as 1 / N averages the noise away."""
    return rule.alpha / (1 + memory.visits[s, a] / rule.patience)  # type: ignore[no-any-return]


@leaf_kernel
def plan(rule: UpdateRule, memory: Memory, experience: Experience) -> None:
    """Dyna: Q-learning on steps that the model imagines."""
    for _ in range(rule.planning_steps):
        pair, reward, after = imagine(experience, memory.stream)
        s, a = divmod(pair, memory.q.shape[1])
        discount, alpha = rule.gamma * (after != ENDED), step_size(rule, memory, s, a)
        updates.q_learning(memory.q, s, a, reward, after, discount, alpha)


@leaf_kernel
def learn(
    rule: UpdateRule, memory: Memory, experience: Experience, s: int, a: int, reward: float,
    after: int, terminated: bool, truncated: bool,
) -> None:  # fmt: skip
    """An episode cut short by the clock would have gone on: its last state keeps its value."""
    q, other, v, visits, stream, counters, states, rewards, alphas = memory
    method, discount = rule.method, 0.0 if terminated else rule.gamma
    alpha, ended, length = (
        step_size(rule, memory, s, a),
        terminated or truncated,
        counters[LENGTH] + 1,
    )
    visits[s, a] += 1
    if method == TD_ZERO:
        updates.td_zero(v, s, reward, after, discount, alpha)
    elif method == MONTE_CARLO:
        states[length - 1], rewards[length - 1], alphas[length - 1] = s, reward, alpha
        if ended:
            tail = 0.0 if terminated else v[after]
            updates.monte_carlo(v, states[:length], rewards, tail, rule.gamma, alphas)
    elif method == SARSA:
        counters[ACTION] = 0 if terminated else choose(rule, memory, after)
        updates.sarsa(q, s, a, reward, after, counters[ACTION], discount, alpha)
    elif method == EXPECTED_SARSA:
        updates.expected_sarsa(q, s, a, reward, after, rule.epsilon, discount, alpha)
    elif method == DOUBLE_Q:
        one, two = (q, other) if uniform(stream, 0) < 0.5 else (other, q)
        updates.double_q_learning(one, two, s, a, reward, after, discount, alpha, stream)
    elif method != MODEL_BASED:
        updates.q_learning(q, s, a, reward, after, discount, alpha)
    if method >= DYNA_Q:
        record(experience, s * q.shape[1] + a, reward, ENDED if terminated else after)
        plan(rule, memory, experience)
    counters[LENGTH] = length
    if ended:
        counters[ACTION], counters[LENGTH] = -1, 0
        counters[EPISODES] += 1


@kernel
def on_gridworld(
    rule: UpdateRule, memory: Memory, experience: Experience, steps: int, scale: float,
    world: dynamics.Copies,
) -> float:  # fmt: skip
    """That many steps of the first copy of a gridworld. Returns the sum of the scaled rewards."""
    total = 0.0
    for _ in range(steps):
        state = world.states[0]
        action = act(rule, memory, state)
        after, earned, terminated, truncated = dynamics.step_copy(world, 0, action)
        reward = float(np.float32(earned) * np.float32(scale))  # as SB3's vector envs round it
        learn(rule, memory, experience, state, action, reward, after, terminated, truncated)
        total += reward
    return total
