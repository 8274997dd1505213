"""Training on a gridworld: shipped settings that scale with the map."""

import math
from pathlib import Path

import numpy as np

from rlsuite.core.documents import Document
from rlsuite.envs.gridworld.env import DEFAULT_LAYOUT
from rlsuite.envs.gridworld.readers import map_file
from rlsuite.scenarios.gridworld.yardstick import GridworldYardstick, problem_of
from rlsuite.scenarios.shipped import shipped_settings
from rlsuite.training.config import Config, Layer, merge
from rlsuite.training.report.results import rounded
from rlsuite.training.scenario import Scenario

_REFERENCE_CELLS = 100
"""The shipped `steps` are for a map with up to this many open cells."""


class GridworldScenario(Scenario):
    yardstick = GridworldYardstick
    has_discount = True

    @classmethod
    def shipped(cls, given: Layer) -> Document:
        problem = problem_of(given["env"], given.get("env_kwargs", {}), given.get("gamma"))
        world, rules = problem.world, problem.layout.rules
        table = shipped_settings("gridworld")
        algorithms = table["algorithms on images" if rules.observation == "image" else "algorithms"]
        settings = merge(
            table["every map"],
            algorithms.get(given["algo"], {}),
            table["observations"].get(rules.observation, {}),
        )
        cells = int(np.count_nonzero(world.reachable & world.occupiable))
        # Bring values near 1: the best prize, or the cost of crossing the map.
        crossing = abs(rules.step_reward) * math.sqrt(cells)
        size = max(float(world.rewards[world.occupiable].max()), crossing)
        sized = {
            "gamma": problem.gamma,
            "steps": int(settings["steps"] * round(math.sqrt(max(1, cells / _REFERENCE_CELLS)), 1)),
            "reward_scale": rounded(1 / size, 2) if size > 0 else 1.0,
            "env_kwargs": {"max_episode_steps": max(1000, 2 * cells)},
        }
        return merge(settings, sized)

    @classmethod
    def input_files(cls, env_kwargs: Layer) -> dict[str, Path]:
        file = map_file(env_kwargs.get("layout", DEFAULT_LAYOUT))
        return {"layout": file} if file else {}

    @classmethod
    def terms(cls, config: Config) -> Document:
        rules = problem_of(config.env, config.env_kwargs, config.gamma).layout.rules
        resolved = {key: getattr(rules, key) for key in ("slip", "step_reward", "observation")}
        return {"layout": DEFAULT_LAYOUT, **config.env_kwargs, **resolved, "gamma": config.gamma}
