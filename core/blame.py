"""Telling a failure in rlsuite, or in a library that it called, from one in the user's code."""

import sys
import traceback

# What rlsuite itself calls. A user's env, wrapper or policy is in none of them.
_LIBRARIES = sys.stdlib_module_names | {
    *("PIL", "filelock", "huggingface_hub", "numba", "numpy", "onnx", "onnx_ir", "polars"),
    *("gymnasium", "sb3_contrib"),
    *("rich", "safetensors", "stable_baselines3", "tensorboard", "torch", "transformers", "typer"),
}


def is_ours(error: BaseException) -> bool:
    """Whether rlsuite raised `error`, by itself or in a library, with no user's code in between."""
    if hasattr(error, "__notes__"):  # it came from a worker, and its frames stayed there
        return False
    if isinstance(error, TypeError) and error.__context__ is not None:
        return is_ours(error.__context__)  # `gym.make` raises a constructor's anew
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    for frame in reversed(frames):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in _LIBRARIES:
            return package == "rlsuite"
    return False
