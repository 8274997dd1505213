"""The update rules. Each moves one entry of a table by α·δ.

`q` is [S, A] and `v` is [S]. `discount` is γ, or 0 where the step ended the episode.
"""

from rlsuite.core.kernels import Array, leaf_kernel
from rlsuite.core.random_streams import uniform


@leaf_kernel
def best_value(q: Array, state: int) -> float:
    """max_a Q(s, a)."""
    best = q[state, 0]
    for action in range(1, q.shape[1]):
        best = max(best, q[state, action])
    return best  # type: ignore[no-any-return]


@leaf_kernel
def greedy_action(q: Array, other: Array, state: int, stream: Array) -> int:
    """argmax_a (Q + other)(s, a). Ties are broken at random, or a fresh table would never move."""
    chosen, ties, best = 0, 1, q[state, 0] + other[state, 0]
    for action in range(1, q.shape[1]):
        value = q[state, action] + other[state, action]
        if value > best:
            chosen, ties, best = action, 1, value
        elif value == best:
            ties += 1
            chosen = action if uniform(stream, 0) * ties < 1 else chosen
    return chosen


@leaf_kernel
def td_zero(v: Array, s: int, reward: float, after: int, discount: float, alpha: float) -> None:
    """V(s) += α·(r + γ·V(s′) − V(s))."""
    v[s] += alpha * (reward + discount * v[after] - v[s])


@leaf_kernel
def monte_carlo(
    v: Array, states: Array, rewards: Array, tail: float, gamma: float, alphas: Array
) -> None:
    """V(s) += α·(G − V(s)) at every visit of an episode. `tail` is the return after its end."""
    total = tail
    for step in range(len(states) - 1, -1, -1):
        total = rewards[step] + gamma * total
        v[states[step]] += alphas[step] * (total - v[states[step]])


@leaf_kernel
def sarsa(
    q: Array, s: int, a: int, reward: float, after: int, next_a: int, discount: float, alpha: float
) -> None:
    """Q(s, a) += α·(r + γ·Q(s′, a′) − Q(s, a))."""
    q[s, a] += alpha * (reward + discount * q[after, next_a] - q[s, a])


@leaf_kernel
def expected_sarsa(
    q: Array, s: int, a: int, reward: float, after: int, eps: float, discount: float, alpha: float
) -> None:
    """Q(s, a) += α·(r + γ·Σ π(a′ | s′)·Q(s′, a′) − Q(s, a)), for the ε-greedy π."""
    expected = (1 - eps) * best_value(q, after)
    for action in range(q.shape[1]):
        expected += eps / q.shape[1] * q[after, action]
    q[s, a] += alpha * (reward + discount * expected - q[s, a])


@leaf_kernel
def q_learning(
    q: Array, s: int, a: int, reward: float, after: int, discount: float, alpha: float
) -> None:
    """Q(s, a) += α·(r + γ·max Q(s′, ·) − Q(s, a))."""
    q[s, a] += alpha * (reward + discount * best_value(q, after) - q[s, a])


@leaf_kernel
def double_q_learning(
    q: Array, other: Array, s: int, a: int, reward: float, after: int, discount: float,
    alpha: float, stream: Array,
) -> None:  # fmt: skip
    """Q(s, a) += α·(r + γ·other(s′, argmax Q(s′, ·)) − Q(s, a)) (van Hasselt 2010)."""
    chosen = greedy_action(q, q, after, stream)
    q[s, a] += alpha * (reward + discount * other[after, chosen] - q[s, a])
