"""The classical methods: the textbook's experiments, solving CartPole and Tiger, and speed.

python benchmarks/classical.py textbook|cartpole|speed|pomdp [FILE ...]
"""

import itertools
import sys
import tempfile
import time

import numpy as np
from harness import header, in_parallel, row

from rlsuite.agents.learner import Setup
from rlsuite.agents.registry import algorithms, make_learner
from rlsuite.envs.pomdp.reader import load_pomdp
from rlsuite.scenarios import runs
from rlsuite.scenarios.gridworld.problem import Problem
from rlsuite.scenarios.pomdp.comparison import compare_memories
from rlsuite.scenarios.pomdp.solving import solve
from rlsuite.training.env.vector import make_env
from rlsuite.training.report.results import interval

GRID = "rlsuite/Gridworld-v0"
TABLES = [name for name, entry in algorithms().items() if ".tabular." in entry.value]
SEEDS = range(100, 105)


def spread(values, digits=1):
    low, high = interval(values)
    return f"{np.mean(values):.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def learner(algo, env=GRID, layout=None, seed=0, **settings):
    arguments = {"layout": layout, "max_episode_steps": 10**6} if layout else {}
    return make_learner(
        algo, make_env(env, arguments, 1), Setup(hyperparameters=settings, seed=seed)
    )


def train(settings):
    with tempfile.TemporaryDirectory() as folder:
        return runs.train(settings, out=folder).result


def episodes_to_a_short_route(planning_steps, seed):
    """Until the greedy route is within two moves of the shortest, 14."""
    options = {"gamma": 0.95, "epsilon": 0.1, "learning_rate": 0.1}
    dyna = learner(
        "dyna-q", layout="dyna-maze", seed=seed, planning_steps=planning_steps, **options
    )
    world = dyna._env.venv.env.world
    for total in range(1, 100_000):
        dyna.learn(total, lambda: None)
        state, best = world.starts[0], dyna.memory.q.argmax(axis=1)
        for _ in range(16):
            if world.terminal[state := world.successors[state, best[state]]]:
                return dyna.episodes
    return np.inf


def textbook():
    header("Russell and Norvig's 4×3", "Largest error of a value, worst of five seeds")
    for algo in TABLES:
        own = {"env": GRID, "env_kwargs": {"layout": "russell-norvig"}, "algo": algo}
        row(algo, f"{max(train(own | {'seed': s})['largest_value_error'] for s in SEEDS):.3f}")
    header("The cliff", "Greedy route, median", "Return while learning")
    for algo in ("q-learning", "sarsa", "expected-sarsa"):
        options = {"gamma": 1, "epsilon": 0.1, "learning_rate": {"start": 0.5, "end": 0}}
        tables = [learner(algo, layout="cliff", seed=seed, **options) for seed in range(30)]
        for each in tables:
            each.learn(20_000, lambda: None)
        steps = [
            Problem(layout="cliff").expected_steps(t.action_values().argmax(1)) for t in tables
        ]
        earned = [each.metrics()["rollout/return_while_learning"] for each in tables]
        row(algo, f"{np.median(steps):.0f} steps", spread(earned))
    header("Dyna's planning steps", "Episodes finished before the route is short")
    for count in (0, 5, 50):
        found = [episodes_to_a_short_route(count, seed) for seed in range(30)]
        row(count, f"{np.median(found):.0f}, the median of 30")
    aliased = Problem(layout="aliased")
    kinds = np.unique(aliased.env.observe(np.arange(5)), axis=0, return_inverse=True)[1]
    fixed = (
        np.pad(np.array(each)[kinds], (0, 5)) for each in itertools.product(range(4), repeat=4)
    )
    header("The aliased map", "Value")
    row("Best deterministic policy", f"{max(aliased.evaluate(p).start_value for p in fixed):.3f}")
    own = {"env": GRID, "env_kwargs": {"layout": "aliased"}, "algo": "reinforce", "steps": 300_000}
    row("reinforce", spread([train(own | {"seed": seed})["policy_value"] for seed in SEEDS], 3))


def cartpole():
    header("CartPole-v1", "Steps", "Mean return for each seed", "Longest training")
    for algo, own in [
        ("reinforce", {"baseline": False}),
        ("reinforce", {}),
        ("actor-critic", {}),
        ("a3c", {}),
    ]:
        settings = {"env": "CartPole-v1", "algo": algo, "hyperparameters": own}
        found = [*in_parallel(train, ([settings | {"seed": seed}] for seed in SEEDS))]
        returns = ", ".join(f"{each['mean_return']:.0f}" for each in found)
        seconds = max(each["seconds"] for each in found)
        row(f"{algo} {own or ''}", f"{found[0]['steps']:,}", returns, f"{seconds:.0f} s")


def rate(make, steps):
    make().learn(steps // 100, lambda: None)
    rates = []
    for each in (make() for _ in range(3)):
        began = time.perf_counter()
        each.learn(steps, lambda: None)
        rates.append(steps / (time.perf_counter() - began))
    return np.median(rates)


def speed():
    header("Steps/s", "four-rooms", "maze-1001x1001-0", "Taxi-v4")
    for algo in sorted({*TABLES} - {"model-based"}):  # which plans as it goes
        steps = 10**6 if algo == "dyna-q" else 5 * 10**6
        maps = ("four-rooms", "maze-1001x1001-0")
        rates = [rate(lambda a=algo, m=each: learner(a, layout=m), steps) for each in maps]
        rates.append(rate(lambda a=algo: learner(a, "Taxi-v4"), 10_000))
        row(algo, *(f"{each:,.0f}" for each in rates))
    header("A3C on CartPole-v1", "Steps/s")
    one, two = (rate(lambda n=n: learner("a3c", "CartPole-v1", workers=n), 100_000) for n in (1, 2))
    row("1 worker", f"{one:,.0f}")
    row("2 workers", f"{two:,.0f} ({two / one:.2f}×)")


def pomdp(*files):
    header("POMDP", "Point-based", "QMDP's bound", "QMDP's policy", "Seconds")
    for model in map(load_pomdp, ["tiger", *files]):
        began, found = time.perf_counter(), solve(model, model.discount, 512, 60)
        figures = (f"{found[key]:.4f}" for key in ("start_value", "qmdp_bound"))
        played, seconds = found["qmdp_policy_value"], time.perf_counter() - began
        row(model.name, *figures, f"{played:.2f}", f"{seconds:.1f}")
    header("Tiger", "Value for each seed", "Longest training")
    found = [*in_parallel(memories, ([seed] for seed in SEEDS[:4]))]
    for name in found[0]:
        values = ", ".join(f"{each[name]['policy_value']:.1f}" for each in found)
        row(name, values, f"{max(each[name]['seconds'] for each in found):.0f} s")


def memories(seed):
    with tempfile.TemporaryDirectory() as folder:
        return compare_memories({"seed": seed}, out=folder).result["agents"]


if __name__ == "__main__":
    {each.__name__: each for each in (textbook, cartpole, speed, pomdp)}[sys.argv[1]](*sys.argv[2:])
