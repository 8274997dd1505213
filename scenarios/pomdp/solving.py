"""A POMDP's bounds, and the value of a policy by simulation. Needs no torch."""

import math
from collections.abc import Callable

import numpy as np

from rlsuite.agents.planning import beliefs
from rlsuite.envs.kernels import Array
from rlsuite.envs.pomdp.model import Pomdp
from rlsuite.envs.pomdp.vector import PomdpVectorEnv
from rlsuite.training.results import Result, interval, number, with_interval

_NEGLIGIBLE, _LONGEST = 1e-4, 5000
_EPISODES = 2000


def discounted_returns(
    env: PomdpVectorEnv, act: Callable[[Array], Array], gamma: float, seed: int
) -> Array:
    """One for each copy of `env`, played until the discount is negligible."""
    horizon = min(math.ceil(math.log(_NEGLIGIBLE) / math.log(gamma)), _LONGEST) if gamma else 1
    observations, totals = env.reset(seed=seed)[0], np.zeros(env.num_envs)
    for step in range(horizon):
        observations, rewards, *_ = env.step(act(observations))
        totals += gamma**step * rewards
    return totals


def solve(model: Pomdp, gamma: float, points: int, seconds: float) -> Result:
    found = beliefs.point_based_value_iteration(model, gamma, points, seconds=seconds)
    optimist = beliefs.qmdp(model, gamma)
    env = PomdpVectorEnv(_EPISODES, model=model, observation="belief", expected_rewards=True)
    played = discounted_returns(env, optimist.act, gamma, seed=0)
    return {
        "start_value": float(found.policy.values(model.start)),
        "gamma": gamma,
        "first_action": model.actions[found.policy.act(model.start)],
        "points": found.points,
        "vectors": len(found.policy.vectors),
        "converged": found.converged,
        "qmdp_bound": float(optimist.values(model.start)),
        "qmdp_policy_value": float(played.mean()),
        "qmdp_policy_value_ci": interval(played),
    }


def describe(result: Result) -> dict[str, str]:
    ending = "converged" if result["converged"] else "more --points or --seconds may raise it"
    played = with_interval(result["qmdp_policy_value"], result["qmdp_policy_value_ci"])
    return {
        "Start value": f"{result['start_value']:.6g}, a lower bound (γ = {result['gamma']:g})",
        "Point-based": f"{result['points']:,} beliefs, {result['vectors']:,} vectors; {ending}",
        "First action": result["first_action"],
        "QMDP's value": f"{number(result['qmdp_bound'])}, an upper bound",
        "QMDP's policy": f"{played}, simulated",
    }
