"""An env's observations, in a space that every learner reads."""

import functools
import re
import zlib
from itertools import pairwise

import numpy as np
import torch
from gymnasium import spaces
from torch.nn import ModuleDict, functional

from rlsuite.agents.batches import choice_sizes
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.training.env.space_parts import (
    Member,
    Space,
    assemble,
    assemble_space,
    part_at,
    parts_of,
)

_WORD_FEATURES = 128


def _names_a_module(key: object) -> bool:
    """SB3 gives each part of a Dict a torch module by its key, which `items` or `a.b` cannot be."""
    return isinstance(key, str) and key != "" and "." not in key and not hasattr(ModuleDict(), key)


def is_readable(space: Space, top: bool = True) -> bool:
    """Whether SB3 takes observations in this space as they are."""
    if isinstance(space, spaces.Dict):
        return top and all(_names_a_module(k) and is_readable(v, False) for k, v in space.items())
    if isinstance(space, spaces.Discrete):
        return not space.start
    if isinstance(space, spaces.MultiDiscrete):
        return len(space.shape) == 1 and not space.start.any()
    return isinstance(space, spaces.Box | spaces.MultiBinary) and space.shape != ()


def _is_sentence(part: Space) -> bool:
    """Whether it is text in a space of the env's own making, as MiniGrid's mission is."""
    return type(part).__module__.partition(".")[0] != "gymnasium" and part.dtype == np.dtype(str)


@functools.lru_cache(maxsize=10_000)
def word_features(sentence: str) -> Array:
    """Marks the hash of each word, and of each pair of neighbours, so that order counts too."""
    words = re.findall(r"\w+", sentence.lower())
    features = np.zeros(_WORD_FEATURES, np.float32)
    for phrase in [*words, *map(" ".join, pairwise(words))]:
        features[zlib.crc32(phrase.encode()) % _WORD_FEATURES] = 1
    return features


def _can_flatten(space: Space) -> bool:
    try:
        return bool(space.is_np_flattenable)
    except NotImplementedError:
        return False


class ObservationAdapter:
    """From the env's `own` space to the learner's `space`.

    Sentences become `word_features`. What SB3 cannot read after that is flattened. With
    `adapt=False`, for an env that is its learner's own affair, nothing changes.
    """

    def __init__(self, own: Space, adapt: bool = True) -> None:
        self.own, self._parts = own, parts_of(own)
        self._sentences = {place for place, part in self._parts.items() if _is_sentence(part)}
        self.reads_sentences = adapt and bool(self._sentences)
        self._numeric = own
        if self.reads_sentences:
            words = spaces.Box(0, 1, (_WORD_FEATURES,))
            parts = (words if at in self._sentences else part for at, part in self._parts.items())
            self._numeric = assemble_space(own, parts)
        self.flattens = adapt and not is_readable(self._numeric)
        if self.flattens and not _can_flatten(self._numeric):
            raise InputError(
                f"env: no learner here can read observations in {own}. "
                "Add a wrapper that turns them into arrays of a fixed size."
            )
        self.space = spaces.flatten_space(self._numeric) if self.flattens else self._numeric
        self.changes = self.flattens or self.reads_sentences

    def __call__(self, observation: Member) -> Member:
        if self.reads_sentences:
            parts = {place: part_at(observation, place) for place in self._parts}
            parts |= {place: word_features(parts[place]) for place in self._sentences}
            observation = assemble(self.own, iter(parts.values()))
        return spaces.flatten(self._numeric, observation) if self.flattens else observation


def flatten_tensors(space: Space, batch: Member) -> torch.Tensor:
    """`gymnasium.spaces.flatten` for a batch, in operations that can be exported."""
    columns = []
    for place, part in parts_of(space).items():
        values = part_at(batch, place)
        values = values.reshape(values.shape[0], -1)
        if isinstance(part, spaces.Discrete | spaces.MultiDiscrete):
            starts = np.ravel(part.start).tolist()
            for index, size in enumerate(choice_sizes(part)):
                columns.append(functional.one_hot(values[:, index].long() - starts[index], size))
        else:
            columns.append(values)
    return torch.cat([each.float() for each in columns], dim=1)
