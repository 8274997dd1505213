"""PPO's steps per second, by the number of processes that step its Gymnasium envs.

Usage: python benchmarks/parallel_envs.py [PROCESSES ...]

`ParallelVecEnv` is timed once it has decided where its copies run. SB3 gets the better of its
`DummyVecEnv` and `SubprocVecEnv`.
"""

import sys
import time

from harness import header, median_seconds, row

WORKLOADS = {
    "Pendulum-v1": (4, {"n_steps": 1024, "batch_size": 256, "n_epochs": 2}),
    "LunarLander-v3": (16, {"n_steps": 1024, "batch_size": 64, "n_epochs": 4}),
}


def speed(algorithm, name, kind, **options):
    """Steps a second, the seconds until the env had decided, and what it decided."""
    from stable_baselines3.common.env_util import make_vec_env

    copies, settings = WORKLOADS[name]
    env = make_vec_env(name, copies, vec_env_cls=kind, vec_env_kwargs=options)
    model = algorithm("MlpPolicy", env, seed=0, device="cpu", **settings)
    steps = 16 * 1024
    began = time.perf_counter()
    model.learn(steps)
    while "so far" in getattr(env, "status", ""):
        model.learn(steps, reset_num_timesteps=False)
    decided = time.perf_counter() - began
    seconds = median_seconds(lambda: model.learn(steps, reset_num_timesteps=False))
    env.close()
    return steps / seconds, decided, getattr(env, "status", "")


if __name__ == "__main__":
    import stable_baselines3 as sb3
    from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

    from rlsuite.agents import PPO
    from rlsuite.training.parallel import ParallelVecEnv

    header("Env", "Processes allowed", "Chosen", "Within", "Steps/s", "Gain on SB3")
    for name in WORKLOADS:
        theirs = max(speed(sb3.PPO, name, kind)[0] for kind in (DummyVecEnv, SubprocVecEnv))
        for most in map(int, sys.argv[1:] or (1, 2, 4)):
            own, decided, status = speed(PPO, name, ParallelVecEnv, processes=most)
            row(name, most, status, f"{decided:.0f} s", f"{own:,.0f}", f"{own / theirs:.1f}×")
