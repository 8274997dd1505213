"""The multi-turn REINFORCE estimator, with leave-one-out baselines (Kool et al. 2019).

At each turn, a conversation draws K replies to the one prompt, and goes on with the first. All K
learn from their own rewards, which costs the prompt only once. The first also learns from what
followed it:

    g = Σ_t Σ_k A[t, k] · ∇ log π(a[t, k])
    A[t, k] = (r[t, k] − the other replies' mean) / K + [k = 0] · (F[t] − the other conversations')
    F[t] = Σ_{u > t} γ^(u − t) · mean_k r[u, k]

With γ = 1, g is an unbiased estimate of the gradient of the return. With less, every turn counts
alike, and is credited with its discounted future.
"""

import numpy as np

from rlsuite.envs.kernels import Array


def leave_one_out(values: Array, present: Array) -> Array:
    """Each present value minus the mean of the others on the last axis. One alone is unchanged."""
    values = np.where(present, values, 0)
    others = np.maximum(present.sum(axis=-1, keepdims=True) - 1, 1)
    return np.where(present, values - (values.sum(axis=-1, keepdims=True) - values) / others, 0)


def advantages(rewards: Array, live: Array, gamma: float) -> Array:
    """A, from `rewards` [turns, conversations, K]. `live` lacks the last axis."""
    present = np.broadcast_to(live[..., None], rewards.shape)
    means = np.where(present, rewards, 0).mean(axis=2)
    futures = np.zeros_like(means)
    for turn in reversed(range(len(means) - 1)):
        futures[turn] = gamma * (means[turn + 1] + futures[turn + 1])
    result = leave_one_out(rewards, present) / rewards.shape[2]
    result[..., 0] += leave_one_out(futures, live)
    return np.asarray(result)
