"""The torch device that a setting names."""

import torch

from rlsuite.core.errors import InputError


def find_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(1, device=name).device
    except (AssertionError, ImportError, RuntimeError):
        raise InputError(f"device: {name!r} is not available here. Use cpu or auto.") from None
