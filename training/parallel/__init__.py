"""Stepping the copies of an env on several cores: in other processes, or by EnvPool."""

from rlsuite.training.parallel.env_pool import EnvPoolVecEnv
from rlsuite.training.parallel.vec_env import ParallelVecEnv

__all__ = ["EnvPoolVecEnv", "ParallelVecEnv"]
