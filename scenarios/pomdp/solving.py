"""A POMDP's bounds, and what QMDP's policy earns. Needs no torch."""

from rlsuite.agents.planning import beliefs
from rlsuite.envs.pomdp.model import Pomdp
from rlsuite.envs.pomdp.vector import PomdpVectorEnv
from rlsuite.scenarios.pomdp.simulation import Simulator, affordable_episodes
from rlsuite.training.report.results import Result, number, with_interval

_EPISODES = 2000


def solve(model: Pomdp, gamma: float, points: int, seconds: float) -> Result:
    found = beliefs.point_based_value_iteration(model, gamma, points, seconds=seconds)
    optimist = beliefs.qmdp(model, gamma)
    episodes = affordable_episodes(_EPISODES, gamma)
    env = PomdpVectorEnv(episodes, model=model, observation="belief", expected_rewards=True)
    value, bounds = Simulator(model, gamma).value(env, optimist.act, seed=0, greedy=True)
    return {
        "start_value": float(found.policy.values(model.start)),
        "gamma": gamma,
        "first_action": model.actions[found.policy.act(model.start)],
        "points": found.points,
        "vectors": len(found.policy.vectors),
        "converged": found.converged,
        "qmdp_bound": float(optimist.values(model.start)),
        "qmdp_policy_value": value,
        "qmdp_policy_value_ci": bounds,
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
