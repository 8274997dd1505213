"""`rlsuite/POMDP-v0`."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from rlsuite.core.documents import Schema, validate
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.kernel_env import KernelEnv
from rlsuite.envs.pomdp import dynamics
from rlsuite.envs.pomdp.reader import load_pomdp


class Options(Schema):
    """The env's arguments. `PomdpEnv` describes them."""

    model: Any = "tiger"
    observation: Literal["last", "with-action", "belief"] = "last"
    expected_rewards: bool = False
    render_mode: Literal["ansi"] | None = None


class PomdpEnv(KernelEnv):
    """Act in a POMDP. Actions are numbered in the order of its file. A cost is a negative reward.

    It never terminates. `gymnasium.make` truncates it after `max_episode_steps`, 100 by default.

    Arguments:
        model: "tiger", the path of a `.POMDP` file, or a `Pomdp`.
        observation: "last" is the number of the last of Z observations, or Z before the first.
            "with-action" is a·Z + z, or A·Z before the first. "belief" is the exact belief.
        expected_rewards: pay Σ b(s)·r(s, a) under the exact belief. For any policy the mean is the
            same, and the noise is less.
        render_mode: "ansi".
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 2}  # noqa: RUF012

    def __init__(self, **arguments: object) -> None:
        self.options = options = validate(Options, arguments, "POMDP")
        self.model = model = load_pomdp(options.model)
        shows_action = options.observation == "with-action"
        shows_belief = options.observation == "belief"
        kinds = len(model.observations) * (len(model.actions) if shows_action else 1)
        seen = spaces.Box(0, 1, model.start.shape) if shows_belief else spaces.Discrete(kinds + 1)
        expected = model.expected_rewards.T.copy() if options.expected_rewards else np.zeros((0, 0))
        beliefs = len(model.states) if shows_belief or options.expected_rewards else 0
        tables = model.transitions, model.sightings, model.rewards, model.start, expected
        super().__init__(
            constants=dynamics.Tables(*tables, shows_action, np.zeros(len(model.states))),
            state=dynamics.State._make([dynamics.LAST_STEP, (np.float64, (beliefs,))]),
            observation_space=seen,
            action_space=spaces.Discrete(len(model.actions)),
            reset=dynamics.reset,
            step=dynamics.step,
            observe=dynamics.observe_belief if shows_belief else dynamics.observe_last,
            render_mode=options.render_mode,
        )

    @property
    def state(self) -> int:
        """The hidden state."""
        return int(self.states.last["state"][0])

    def check_state(self, saved: Mapping[str, Array]) -> None:
        if not np.isin(saved["state/last/state"], range(len(self.model.states))).all():
            raise InputError("A saved state is not in this model.")

    def render_copy(self, copy: int) -> str:
        model, last = self.model, self.states.last[copy]
        event = "Begin"
        if last["seen"] != dynamics.NOTHING_SEEN:
            event = (
                f"{model.actions[last['action']]}, and observe {model.observations[last['seen']]}"
            )
        return f"{event} (the state is {model.states[last['state']]})"
