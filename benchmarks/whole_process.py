"""Commands from start to exit: RL Zoo's PPO run, start-up, first-time compilation, and memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from statistics import median

from harness import header, row

RLSUITE = [sys.executable, "-m", "rlsuite.apps.main"]
ZOO = [sys.executable, "-m", "rl_zoo3.train", "--algo", "ppo", "--env", "CartPole-v1"]
CARTPOLE = [*RLSUITE, "train", "CartPole-v1", "--json"]
EVERY_KERNEL = """
import time
from rlsuite.agents import A2C, DQN, PPO, TD3
models = [
    PPO("MlpPolicy", "CartPole-v1", n_steps=512, batch_size=512),
    A2C("MlpPolicy", "Pendulum-v1"),
    DQN("MlpPolicy", "FrozenLake-v1", prioritized_replay=True),
    TD3("MlpPolicy", "Pendulum-v1"),
]
began = time.perf_counter()
for model in models:
    model.learn(112)
print(time.perf_counter() - began)
"""


def run(command: list[str], typed: str = "", **variables: str) -> tuple[float, float, str]:
    """The seconds, the peak megabytes and the output of `command`, in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        streams = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
        streams |= {"stderr": subprocess.DEVNULL, "text": True}
        with subprocess.Popen(
            command, cwd=folder, env=os.environ | variables, **streams
        ) as process:
            process.stdin.write(typed)
            process.stdin.close()
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{command} failed")
        return time.perf_counter() - began, usage.ru_maxrss / 1024, output


def seconds(command: list[str], **variables: str) -> float:
    return median(run(command, **variables)[0] for _ in range(3))


if __name__ == "__main__":
    header("Command", "Result")
    run(CARTPOLE)
    results = [run([*CARTPOLE, "--seed", str(seed)]) for seed in range(5)]
    ours, returns = median(each[0] for each in results), [json.loads(each[2]) for each in results]
    zoo = min(seconds([*ZOO, "--num-threads", str(threads)]) for threads in (1, 2))
    worst = min(each["mean_return"] for each in returns)
    row("`rlsuite train CartPole-v1`", f"{ours:.1f} s; worst return of five seeds {worst:.0f}")
    row("RL Zoo, the same settings", f"{zoo:.1f} s, {zoo / ours:.1f}× as long")
    for words in ("--help", "gridworld solve", "gridworld train"):
        row(f"`rlsuite {words}`", f"{seconds([*RLSUITE, *words.split()]):.2f} s")
    row("`import rlsuite.envs`", f"{seconds([sys.executable, '-c', 'import rlsuite.envs']):.2f} s")
    with tempfile.TemporaryDirectory() as cache:
        first = run([*RLSUITE, "gridworld", "train"], NUMBA_CACHE_DIR=cache)[0]
        row("`rlsuite gridworld train`, nothing compiled yet", f"{first:.0f} s")
    with tempfile.TemporaryDirectory() as cache:
        for label in ("compiling", "loading"):
            spent = float(run([sys.executable, "-c", EVERY_KERNEL], NUMBA_CACHE_DIR=cache)[2])
            row(f"First steps of PPO, A2C, DQN and TD3, {label} their kernels", f"{spent:.1f} s")
    for algo in ("ppo", "dqn"):
        sizes = [run([*CARTPOLE, "--algo", algo, "--steps", str(n)])[1] for n in (10**5, 10**6)]
        row(
            f"Peak memory of {algo}, 100,000 and 1,000,000 steps",
            "{:.0f} and {:.0f} MB".format(*sizes),
        )
