"""Gymnasium's control tasks with their velocities hidden, under the ids that RL Zoo gives them."""

import dataclasses

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, WrapperSpec

from rlsuite.core.kernels import Array

VELOCITIES = {
    "CartPoleNoVel-v1": [1, 3],
    "LunarLanderContinuousNoVel-v3": [2, 3, 5],
    "LunarLanderNoVel-v3": [2, 3, 5],
    "MountainCarContinuousNoVel-v0": [1],
    "MountainCarNoVel-v0": [1],
    "PendulumNoVel-v1": [2],
}


class Hide(gym.ObservationWrapper[Array, object, Array], gym.utils.RecordConstructorArgs):
    def __init__(self, env: gym.Env[Array, object], indices: list[int]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, indices=indices)
        super().__init__(env)
        self._indices = indices

    def observation(self, observation: Array) -> Array:
        seen = observation.copy()
        seen[self._indices] = 0
        return seen


def spec(name: str) -> EnvSpec:
    hiding = WrapperSpec("Hide", f"{__name__}:Hide", {"indices": VELOCITIES[name]})
    return dataclasses.replace(
        gym.spec(name.replace("NoVel", "")), id=name, additional_wrappers=(hiding,)
    )
