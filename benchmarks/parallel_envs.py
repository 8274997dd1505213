"""PPO's steps per second, by how its Gymnasium envs are stepped.

Usage: python benchmarks/parallel_envs.py [PROCESSES ...]

`ParallelVecEnv` is timed once it has decided where its copies run. The contenders take turns, and
each gain is over the better of SB3's two vector envs.
"""

import importlib.util
import sys
import time

from harness import header, row

WORKLOADS = {
    "Pendulum-v1": (4, {"n_steps": 1024, "batch_size": 256, "n_epochs": 2}),
    "LunarLander-v3": (16, {"n_steps": 1024, "batch_size": 64, "n_epochs": 4}),
}
STEPS, ROUNDS = 16 * 1024, 2


def models_for(name, limits):
    """By label. Ours have compiled their kernels, and their envs have decided."""
    import stable_baselines3 as sb3
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

    from rlsuite.agents import PPO
    from rlsuite.agents.vec_env import EpisodeMonitor
    from rlsuite.training.parallel import EnvPoolVecEnv, ParallelVecEnv

    copies, settings = WORKLOADS[name]
    settings = settings | {"seed": 0, "device": "cpu"}
    models = {}
    for kind in (DummyVecEnv, SubprocVecEnv):
        env = make_vec_env(name, copies, vec_env_cls=kind)
        models[f"SB3, {kind.__name__}"] = sb3.PPO("MlpPolicy", env, **settings)
    for most in limits:
        options = {"vec_env_cls": ParallelVecEnv, "vec_env_kwargs": {"processes": most}}
        env = make_vec_env(name, copies, **options)
        model = PPO("MlpPolicy", env, **settings).learn(STEPS)
        while "so far" in env.status:
            model.learn(STEPS, reset_num_timesteps=False)
        models[f"Up to {most}: {env.status}"] = model
    if importlib.util.find_spec("envpool"):
        env = EpisodeMonitor(EnvPoolVecEnv(name, copies))
        models["EnvPool"] = PPO("MlpPolicy", env, **settings).learn(STEPS)
    return models


def compare(name, limits):
    models = models_for(name, limits)
    seconds = dict.fromkeys(models, 0.0)
    for _ in range(ROUNDS):
        for label, model in models.items():
            began = time.perf_counter()
            model.learn(STEPS, reset_num_timesteps=False)
            seconds[label] += time.perf_counter() - began
    theirs = min(each for label, each in seconds.items() if label.startswith("SB3"))
    for label, model in models.items():
        model.env.close()
        speed = ROUNDS * STEPS / seconds[label]
        row(name, label, f"{speed:,.0f}", f"{theirs / seconds[label]:.1f}×")


if __name__ == "__main__":
    header("Env", "Stepped by", "Steps/s", "Gain")
    for each in WORKLOADS:
        compare(each, [int(most) for most in sys.argv[1:] or (1, 2)])
