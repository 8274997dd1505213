"""The settings of a new run that follow from its env: masks, the form of actions, small images."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space

from rlsuite.agents.abilities import Abilities
from rlsuite.agents.extractors import SmallImageExtractor, is_small_image
from rlsuite.agents.random_state import separate_stream
from rlsuite.agents.registry import THOSE_THAT_MASK, learner_class
from rlsuite.agents.vec_env import EpisodeMonitor
from rlsuite.core.documents import Document
from rlsuite.core.errors import InputError
from rlsuite.training.config import Config, merge
from rlsuite.training.env.masks import WAY_OUT, mask_key_in
from rlsuite.training.env.single import Layout
from rlsuite.training.env.space_parts import part_at, parts_of
from rlsuite.training.env.vector import layout_of
from rlsuite.training.evaluation.episodes import at_random, steps_of

_SAMPLE_STEPS = 64
_LARGEST_CODE = 32
"""An image whose values are no higher holds codes, which dividing by 255 would all but erase."""


def _masks_only_after_a_step(env: EpisodeMonitor) -> bool:
    layout = layout_of(env)
    if not (layout.has_users_code and layout.actions.sizes):
        return False
    with separate_stream(0):
        env.seed(0)
        infos = env.step(at_random(env, env.reset(), np.ones(env.num_envs, bool)))[3]
    return mask_key_in(infos[0]) is not None


def _masks(config: Config, env: EpisodeMonitor, abilities: Abilities, wanted: bool) -> bool | None:
    """What `use_masks` becomes, or None to leave it as it is."""
    given, source = config.hyperparameters.get("use_masks"), layout_of(env).masks
    if given is False:
        return None
    if source is None:
        if _masks_only_after_a_step(env):
            raise InputError(
                "env: step gives an action mask in its info, but reset gives none, so the first "
                f"action cannot keep to it. Give it in reset's info too. {WAY_OUT}"
            )
        return None
    if not (source.is_binding or given or (wanted and abilities.masks == "optional")):
        return None
    if source.obstacle:
        raise InputError(f"env: it has action masks, but {source.obstacle}. {WAY_OUT}")
    if abilities.masks == "never":
        raise InputError(
            f"algo: {config.algo} cannot keep to this env's action masks. "
            f"Use {THOSE_THAT_MASK}. {WAY_OUT}"
        )
    return True if given is None else None


def _largest_pixels(env: EpisodeMonitor) -> Iterator[int]:
    images = [at for at, part in parts_of(env.observation_space).items() if is_image_space(part)]
    with separate_stream(0):
        for step in islice(steps_of(env, at_random, 0), _SAMPLE_STEPS):
            yield max(int(part_at(step.observations, place).max()) for place in images)


def _policy_arguments(config: Config, env: EpisodeMonitor) -> Document:
    """For an SB3 policy on images that are too small for its CNN."""
    space, given = env.observation_space, config.hyperparameters
    images = [part for part in parts_of(space).values() if is_image_space(part)]
    if not any(map(is_small_image, images)) or config.normalize.observations:
        return {}
    own = given.get("policy_kwargs")
    if isinstance(own, dict) and "features_extractor_class" in own:
        return {}
    arguments: Document = {}
    if isinstance(space, spaces.Dict):
        extractor = SmallImageExtractor
        arguments["features_extractor_class"] = f"{extractor.__module__}.{extractor.__name__}"
    is_ours_to_choose = "policy" not in given and all(map(is_small_image, images))
    if is_ours_to_choose and 0 < max(_largest_pixels(env)) <= _LARGEST_CODE:
        arguments["normalize_images"] = False
    return arguments


def _action_form(config: Config, layout: Layout) -> str | None:
    actions = layout.actions
    if config.action_form not in (None, actions.form):
        raise InputError(f"action_form: {actions.own} cannot be learned as {config.action_form}.")
    return actions.form if actions.changes and actions.was_chosen else None


def fitted(config: Config, env: EpisodeMonitor, abilities: Abilities, masks_wanted: bool) -> Config:
    """`config` with what it leaves open decided. `env` is its own, and may be stepped.

    `masks_wanted` asks for one of our envs' masks too, where the learner can keep to them.
    """
    chosen: Document = {}
    if (use_masks := _masks(config, env, abilities, masks_wanted)) is not None:
        chosen["use_masks"] = use_masks
    if "policy_kwargs" in learner_class(config.algo).defaults() and (
        arguments := _policy_arguments(config, env)
    ):
        chosen["policy_kwargs"] = arguments
    changes = {
        "hyperparameters": merge(chosen, config.hyperparameters),
        "action_form": _action_form(config, layout_of(env)),
    }
    return config.model_copy(update=changes)
