"""The shipped studies, begun from SB3's defaults for PPO in place of our shipped settings.

python benchmarks/tuning_gains.py FOLDER MINUTES [STUDY ...]
"""

import inspect
import sys
from pathlib import Path

from harness import header, row
from stable_baselines3 import PPO

from rlsuite.tuning.studies import tune

TUNED = ["learning_rate", "n_steps", "batch_size", "n_epochs", "gamma", "gae_lambda", "ent_coef"]
TUNED += ["clip_range", "normalize_advantage"]
DEFAULTS = {name: inspect.signature(PPO).parameters[name].default for name in TUNED}
DEFAULTS["policy_kwargs"] = {"log_std_init": 0.0}

if __name__ == "__main__":
    folder, minutes, *names = sys.argv[1:]
    header("Study", "Trials (pruned)", "Minutes", "Defaults", "Winner", "Gain")
    for name in names or ["gridworld", "bidding", "stock"]:
        # SB3's default is one env. Bidding's many steps need a few more, to finish in time.
        settings = {"hyperparameters": DEFAULTS, "n_envs": 8 if name == "bidding" else 1}
        result = tune(name, settings, out=Path(folder, name), minutes=float(minutes)).result
        values = (f"{result[key]:.4g}" for key in ("untuned_value", "retest_value"))
        gain = "{:.3g} ({:.3g} to {:.3g})".format(result["gain"], *result["gain_ci"])
        counts = "{trials} ({pruned})".format(**result)
        row(name, counts, f"{result['seconds'] / 60:.1f}", *values, gain)
        print(result["best_settings"], file=sys.stderr)
