"""A trained run as a plain function from observations to actions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from rlsuite.agents.batches import length_of, stack
from rlsuite.agents.vec_env import as_members
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.training.config import wrapper_names
from rlsuite.training.deploy.held_wrappers import (
    HeldVecWrappers,
    HeldWrappers,
    can_replay_vec_wrappers,
    sort_wrappers,
)
from rlsuite.training.env.action_adapter import ActionAdapter
from rlsuite.training.env.layers import Env
from rlsuite.training.env.masks import (
    Masked,
    checked_mask,
    find_masks,
    mask_at,
    require_a_legal_action,
)
from rlsuite.training.env.single import make_bare, wrap
from rlsuite.training.env.space_parts import Member, Space
from rlsuite.training.env.specs import find_spec
from rlsuite.training.env.vector import layout_of
from rlsuite.training.experiment import Experiment


@dataclass
class _State:
    """What a policy carries from one step of a batch of episodes to the next."""

    wrappers: list[HeldWrappers]
    vec_wrappers: HeldVecWrappers | None
    memory: object = None


class Policy:
    """It acts as the run's result did, on the env's own observations and in its own actions.

    Normalisation, flattening, frame stacking, an LSTM's memory and the run's wrappers are inside.
    A wrapper that needs the real env cannot be, and `make_env` or `wrap` puts it on that env.
    """

    def __init__(self, experiment: Experiment) -> None:
        self._learner, self._config = experiment.learner, experiment.config
        self.greedy, self.uses_masks = experiment.greedy, experiment.learner.uses_masks
        wrapping, env = self._config.wrapping, experiment.env
        if wrapping.wrappers or wrapping.vec_wrappers:
            env = experiment.envs.one()
        self._layout = layout_of(env)
        self._wrappers = sort_wrappers(env, wrapping, self.uses_masks)
        if wrapping.vec_wrappers and not can_replay_vec_wrappers(env, wrapping, wrapping):
            raise InputError(
                f"A policy cannot hold this run's vec_wrappers, "
                f"{wrapper_names(wrapping.vec_wrappers)}, which need the real env. "
                "Use runs.load, whose env has them, and its learner."
            )
        self.observation_space = self._layout.observations.own
        self.action_space = self._layout.actions.own
        if self._wrappers.held and self._layout.bare is not None:
            self.observation_space = self._layout.bare.observation_space
            self.action_space = self._layout.bare.action_space
        self._has_wrapped = False
        self.reset()

    def make_env(self, **arguments: object) -> Env:
        """The run's env, as this policy plays it. `arguments` go over its `env_kwargs`."""
        config = self._config
        return self.wrap(make_bare(find_spec(config.env), config.env_kwargs | arguments))

    def wrap(self, env: Env) -> Env:
        """`env`, in those of the run's wrappers that are not inside the policy."""
        self._has_wrapped = True
        env = wrap(env, self._wrappers.left)
        if self.uses_masks and (source := find_masks(env, ActionAdapter(env.action_space))):
            return env if source.obstacle else Masked(env, source)
        return env

    def reset(self) -> None:
        """Forget the episode so far. Call it when the env is reset."""
        self._state: _State | None = None

    def __call__(self, observation: Member, action_mask: Member = None) -> Member:
        """The action for one observation."""
        masks = None if action_mask is None else [action_mask]
        actions, self._state = self._act([observation], self._state, None, self.greedy, masks)
        return self._own_action(actions[0], self._state, 0)

    def predict(
        self,
        observation: Member,
        state: Any = None,
        episode_start: Array | None = None,
        deterministic: bool | None = None,
        action_masks: Member = None,
    ) -> tuple[Member, Any]:
        """For a vector env's batch, as an SB3 model does it. Pass `state` back in each time."""
        greedy = self.greedy if deterministic is None else deterministic
        if self._wrappers.held or self._layout.observations.changes:
            observation = _rows(self.observation_space, observation)
        actions, state = self._act(observation, state, episode_start, greedy, action_masks)
        if not self._wrappers.held:
            return self._layout.actions.batch(actions), state
        own = [self._own_action(each, state, row) for row, each in enumerate(actions)]
        empty: Member = create_empty_array(self.action_space, len(own))
        return concatenate(self.action_space, own, empty), state

    def _own_action(self, action: Member, state: _State, row: int) -> Member:
        action = self._layout.actions(action)
        return state.wrappers[row].act(action) if state.wrappers else action

    def _new_state(self, count: int) -> _State:
        layout, wrapping, held = self._layout, self._config.wrapping, self._wrappers.held
        state = _State([], None)
        if held and layout.bare is not None:
            state.wrappers = [HeldWrappers(layout.bare, held) for _ in range(count)]
        if wrapping.vec_wrappers or wrapping.frame_stack > 1:
            spaces = layout.observations.space, layout.actions.space
            state.vec_wrappers = HeldVecWrappers(count, *spaces, wrapping)
        return state

    def _masks(self, given: Member, seen: Member, state: _State, count: int) -> Array | None:
        """For the learner. Masks that are a part of the observation need not be given again."""
        source, actions = self._layout.masks, self._layout.actions
        if not self.uses_masks:
            return None
        if given is None and source is not None and source.kind == "observation":
            rows = seen if isinstance(seen, list) else _rows(self.observation_space, seen)
            if mask_at(rows[0], source.place) is not None:
                given = [mask_at(each, source.place) for each in rows]
        if given is None:
            raise InputError("This policy needs the env's `action_masks()`.")
        own = ActionAdapter(self.action_space) if state.wrappers else actions
        masks = []
        for row, mask in enumerate([given] if count == 1 and len(given) > 1 else given):
            mask = checked_mask(mask, own)
            mask = state.wrappers[row].mask(mask) if state.wrappers else mask
            require_a_legal_action(mask, actions.sizes)
            masks.append(actions.mask(mask))
        return np.array(masks)

    def _act(
        self, seen: Member, state: _State | None, starts: Array | None, greedy: bool, masks: Member
    ) -> tuple[Array, _State]:
        """`seen` is a batch or a list of observations. The actions are yet to be adapted."""
        if self._wrappers.needs_left and not self._has_wrapped:
            raise InputError(
                f"This policy acts through wrappers that need the real env: "
                f"{wrapper_names(self._wrappers.left)}. "
                "Play it in policy.make_env(), or in policy.wrap(env)."
            )
        count = length_of(seen)
        if state is None:
            state, starts = self._new_state(count), np.ones(count, bool)
        starts = np.zeros(count, bool) if starts is None else np.asarray(starts, bool)
        masks = self._masks(masks, seen, state, count)
        if state.wrappers:
            seen = [state.wrappers[row].observe(seen[row], starts[row]) for row in range(count)]
        if isinstance(seen, list):
            seen = stack([self._layout.observations(each) for each in seen])
        if state.vec_wrappers:
            seen = state.vec_wrappers.observe(seen, starts)
        actions, state.memory = self._learner.predict(
            seen, greedy=greedy, masks=masks, memory=state.memory, episode_starts=starts
        )
        if state.vec_wrappers:
            actions = state.vec_wrappers.act(actions)
        return as_members(actions, self._layout.actions.space), state


def _rows(space: Space, batch: Member) -> list[Member]:
    return list(iterate(batch_space(space), batch))
