"""Gymnasium's Pendulum, written as a `KernelEnv`. Importing this registers KernelPendulum-v0."""

import math

import numpy as np
from gymnasium import spaces

from rlsuite.envs import KernelEnv, uniform

GRAVITY, SECONDS, TOP_SPEED, TOP_TORQUE = 10.0, 0.05, 8.0, 2.0


def reset(_, state, stream):
    state["angle"] = math.pi * (2 * uniform(stream) - 1)
    state["speed"] = 2 * uniform(stream) - 1


def step(_, state, action, stream):
    torque, angle, speed = action[0], state["angle"], state["speed"]
    from_upright = (angle + math.pi) % (2 * math.pi) - math.pi
    speed_after = speed + (1.5 * GRAVITY * math.sin(angle) + 3 * torque) * SECONDS
    state["speed"] = min(max(speed_after, -TOP_SPEED), TOP_SPEED)
    state["angle"] = angle + state["speed"] * SECONDS
    return -(from_upright**2 + 0.1 * speed**2 + 0.001 * torque**2), False


def observe(_, state, out):
    out[0], out[1], out[2] = math.cos(state["angle"]), math.sin(state["angle"]), state["speed"]


class KernelPendulum(KernelEnv):
    def __init__(self):
        highest = np.array([1, 1, TOP_SPEED], np.float32)
        super().__init__(
            state=np.dtype([("angle", np.float64), ("speed", np.float64)]),
            observation_space=spaces.Box(-highest, highest),
            action_space=spaces.Box(-TOP_TORQUE, TOP_TORQUE, (1,)),
            reset=reset,
            step=step,
            observe=observe,
        )


KernelPendulum.register("KernelPendulum-v0", max_episode_steps=200)
