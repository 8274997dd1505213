"""The global random generators that SB3 draws from."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from rlsuite.agents.learner import State


def get_random_state() -> State:
    cuda = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return {
        "python": np.array(random.getstate()[1], np.uint32),
        "numpy": np.random.get_state(legacy=False),
        "torch": torch.get_rng_state().numpy(),
        "cuda": [each.numpy() for each in cuda],
    }


def set_random_state(state: State) -> None:
    random.setstate((3, tuple(state["python"].tolist()), None))
    np.random.set_state(state["numpy"])
    torch.set_rng_state(torch.tensor(state["torch"]))
    cuda = state["cuda"][: torch.cuda.device_count()]
    torch.cuda.set_rng_state_all(map(torch.tensor, cuda))


@contextmanager
def separate_stream(seed: int) -> Iterator[None]:
    """Draw from `seed` inside, and leave the generators outside as they were."""
    outside = get_random_state()
    random.seed(seed)
    np.random.seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(seed)
    torch.default_generator.manual_seed(seed)  # `torch.manual_seed` takes a millisecond
    try:
        yield
    finally:
        set_random_state(outside)
