"""The dialogue agent's gradients, as δ = ∂loss/∂logits.

The reply's rewards go through multi-turn REINFORCE, with leave-one-out baselines (Kool et al.
2019). At each turn a conversation draws K replies to the one prompt, and goes on with the first.
All K learn from their own rewards. The first also learns from what followed it:

    g = Σ_t Σ_k A[t, k] · ∇ log π(a[t, k])
    A[t, k] = (r[t, k] − the other replies' mean) / K + [k = 0] · (F[t] − the other conversations')
    F[t] = Σ_{u > t} γ^(u − t) · mean_k r[u, k]

With γ = 1, g is an unbiased estimate of the gradient of the return. With less, every turn counts
alike, and is credited with its discounted future.

The penalties on single tokens need no sampling: at each place in a reply, their expectation over
the whole vocabulary is differentiated exactly. They earn no credit for earlier tokens.
"""

import numpy as np
import torch
from torch import Tensor

from rlsuite.core.kernels import Array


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


def likelihood_delta(logits: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
    """δ for the loss −log π(token), and that loss. `logits` is [places, vocabulary]."""
    logs, rows = logits.log_softmax(1), torch.arange(len(tokens))
    losses = -logs[rows, tokens]
    delta = logs.exp_()
    delta[rows, tokens] -= 1
    return delta, losses


def policy_delta(
    logits: Tensor,
    reference_logits: Tensor,
    tokens: Tensor,
    advantages: Tensor,
    costs: Tensor,
    weight: float,
    temperature: float,
) -> tuple[Tensor, Tensor]:
    """δ for the loss −A · log π(token) + weight · (KL(π ‖ reference) + E_π[cost]), and that KL.

    Both policies are at `temperature`. `costs` is a sparse [places, vocabulary], in nats: alone,
    the second term is least at π ∝ reference · exp(−cost). The logits are overwritten.
    """
    logs = logits.div_(temperature).log_softmax(1)
    excess = torch.sub(logs, reference_logits.div_(temperature).log_softmax(1), out=logits)
    probabilities = logs.exp_()
    kl = torch.mul(probabilities, excess, out=reference_logits).sum(1)
    mean = torch.mul(probabilities, excess.add_(costs), out=reference_logits).sum(1)
    delta = excess.mul_(weight).add_((advantages - weight * mean)[:, None]).mul_(probabilities)
    delta[torch.arange(len(tokens)), tokens] -= advantages
    return delta.div_(temperature), kl
