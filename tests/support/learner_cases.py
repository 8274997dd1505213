"""A very short run for every learner, and what a run ends with."""

import csv

import toy_envs

from rlsuite.agents.registry import algorithms
from rlsuite.training.config import merge
from rlsuite.training.store.run_folder import RunFolder
from rlsuite.training.store.storage import open_tree

QUICK = {"steps": 480, "n_envs": 4, "evaluation": {"times": 4, "episodes": 2, "final_episodes": 4}}
GRID = {
    "env": "rlsuite/Gridworld-v0",
    "env_kwargs": {"layout": "russell-norvig", "max_episode_steps": 20},
    "gamma": 0.9,
}
BIDDING = {"env": "rlsuite/Bidding-v0", "env_kwargs": {"auctions": 25}}
DRIFT = {"env": "Drift-v0", "normalize": {"observations": True, "rewards": True}}
FALLING = {"learning_rate": {"start": 0.01, "end": 0}}
ROLLOUTS = {"hyperparameters": FALLING | {"n_steps": 8, "batch_size": 16}}
REPLAY = FALLING | {"learning_starts": 40, "batch_size": 16, "buffer_size": 200}
Q_LEARNING = {"hyperparameters": REPLAY | {"target_update_interval": 28, "n_steps": 2}}
CRITICS = {"hyperparameters": REPLAY | {"policy_kwargs": {"net_arch": [16]}}}
WANDERING = {"hyperparameters": {"action_noise": {"kind": "ornstein-uhlenbeck", "sigma": 0.3}}}
SWITCHES = dict.fromkeys(["double_q", "dueling", "prioritized_replay", "use_masks"], True)
# An update in torch costs milliseconds, however small the network is.
FEW_EPOCHS = {"hyperparameters": {"n_epochs": 2}}
SELF_PLAY = {"channels": 8, "blocks": 1, "simulations": 4, "play_simulations": 2}
SELF_PLAY |= {"batch_size": 8, "reuse": 0.6}
FEW_UPDATES = {"hyperparameters": {"train_freq": 3}}
LSTM = {"n_epochs": 1, "policy_kwargs": {"lstm_hidden_size": 16}}
TABLES = [name for name, entry in algorithms().items() if ".tabular." in entry.value]

CASES = {
    "ppo": [GRID, ROLLOUTS, {"hyperparameters": {"use_masks": True}}],
    "a2c": [DRIFT],
    "dqn": [GRID, Q_LEARNING, {"hyperparameters": SWITCHES}],
    "ddpg": [DRIFT, CRITICS, WANDERING],
    "td3": [DRIFT, CRITICS, WANDERING, {"n_envs": 1}],
    "sb3-ppo": [DRIFT, ROLLOUTS, FEW_EPOCHS, {"hyperparameters": {"use_sde": True}}],
    "sb3-a2c": [GRID],
    "sb3-dqn": [GRID, Q_LEARNING],
    "sb3-ddpg": [DRIFT, CRITICS, FEW_UPDATES],
    "sb3-td3": [DRIFT, CRITICS, FEW_UPDATES, WANDERING],
    "sac": [DRIFT, CRITICS, FEW_UPDATES],
    "sb3-sac": [DRIFT, CRITICS, FEW_UPDATES],
    "ars": [DRIFT, {"n_envs": 1, "hyperparameters": FALLING | {"n_delta": 2}}],
    "crossq": [DRIFT, CRITICS, FEW_UPDATES],
    "maskable-ppo": [GRID, ROLLOUTS, FEW_EPOCHS],
    "qrdqn": [GRID, Q_LEARNING],
    "recurrent-ppo": [GRID, ROLLOUTS, {"hyperparameters": LSTM}],
    "tqc": [DRIFT, CRITICS, FEW_UPDATES],
    "sb3-tqc": [DRIFT, CRITICS, FEW_UPDATES],
    "sb3-qrdqn": [GRID, Q_LEARNING, {"hyperparameters": {"policy_kwargs": {"n_quantiles": 5}}}],
    "sb3-maskable-ppo": [GRID, ROLLOUTS, FEW_EPOCHS],
    "sb3-recurrent-ppo": [GRID, ROLLOUTS, {"hyperparameters": LSTM}],
    "trpo": [GRID, ROLLOUTS, {"hyperparameters": {"n_critic_updates": 2, "cg_max_steps": 3}}],
    "bidding": [BIDDING, ROLLOUTS, {"algo": "ppo"}],
    "dialogue": [toy_envs.TINY_DIALOGUE],
    **dict.fromkeys(TABLES, (GRID, {"n_envs": 1})),
    "alphazero": [{"env": "rlsuite/Go-v0", "hyperparameters": SELF_PLAY}],
    "go": [{"env": "rlsuite/Go-v0", "algo": "ppo"}, ROLLOUTS],
    "reinforce": [GRID],
    "actor-critic": [DRIFT, {"normalize": {"rewards": False}}],
    "pomdp": [{"env": "rlsuite/POMDP-v0", "algo": "ppo", "gamma": 0.5}, ROLLOUTS],
    "stacked": [BIDDING, ROLLOUTS, {"algo": "ppo", "frame_stack": 3}],
    "a3c": [GRID, {"n_envs": 1}],
    "ladder": [BIDDING, Q_LEARNING],
}
RACING = ["ladder", "a3c"]
"""Asynchronous learners, of which no two runs are alike."""


def load_tree(path):
    with open_tree(path) as tree:
        return tree


def end_of(run):
    """Everything in both checkpoints and the metrics, but the clock."""
    states = [load_tree(RunFolder(run).checkpoint(which)) for which in ("latest", "best")]
    with (run / "metrics.csv").open() as file:
        rows = [(row["steps"], row["metric"], row["value"]) for row in csv.DictReader(file)]
    rows = [row for row in rows if str(row[1]).startswith(("eval/", "rollout/ep_"))]
    return [{key: state[key] for key in ("learner", "env", "curve")} for state in states], rows


def settings_of(case, *layers):
    return merge(QUICK, {"algo": case}, *CASES[case], *layers)


def crash_at(step):
    def progress(steps, *_):
        if steps >= step:
            raise SystemExit

    return progress


def quicken(patch):
    patch("rlsuite.training.trainer._REFRESH_SECONDS", 0)
    patch("rlsuite.agents.bidding.baselines.TUNING_AUCTIONS", 500)
    patch("rlsuite.scenarios.go.yardstick.OPPONENTS", {"random": 0})
    patch("rlsuite.scenarios.go.players.find_gnu_go", lambda: None)
    patch("rlsuite.training.report.run_report.write_report", lambda *_: None)
