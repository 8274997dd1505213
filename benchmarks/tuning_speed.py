"""Trials per minute beside RL Zoo's tuner, what pruning saves, and how workers scale.

Times run from the process's start to the last trial. RL Zoo has no retest, so ours is left out.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import header, isolated, row

TRIALS, STEPS = 12, 20_000
CARTPOLE = {"env": "CartPole-v1", "algo": "ppo", "steps": STEPS}


def zoo(processes, jobs):
    """Seconds, and the settings that it sampled."""
    import optuna
    from rl_zoo3.hyperparams_opt import convert_onpolicy_params

    with tempfile.TemporaryDirectory() as folder:
        storage = f"sqlite:///{folder}/zoo.db"
        study = optuna.create_study(storage=storage, study_name="zoo", direction="maximize")
        command = f"""
            -m rl_zoo3.train --algo ppo --env CartPole-v1 -n {STEPS} -optimize --no-optim-plots
            --sampler random --pruner none --n-evaluations 2 --eval-episodes 5 --num-threads 1
            --storage {storage} --study-name zoo --n-jobs {jobs} --max-total-trials {TRIALS}
        """.split()
        quiet, began = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL), time.time()
        running = [
            subprocess.Popen([sys.executable, *command, "--seed", str(seed)], cwd=folder, **quiet)
            for seed in range(processes)
        ]
        assert not any([each.wait() for each in running])  # noqa: C419
        trials = study.trials
    sampled = [convert_onpolicy_params(each.params) for each in trials]
    for each in sampled:
        each["policy_kwargs"]["activation_fn"] = each["policy_kwargs"]["activation_fn"].__name__
    return max(each.datetime_complete for each in trials).timestamp() - began, sampled


def ours(began, settings, trials, workers):
    """Seconds, and the trials."""
    import optuna

    from rlsuite.tuning.studies import tune

    optuna.logging.set_verbosity(optuna.logging.ERROR)

    def stop_at_the_end(done, *_):
        if done == trials:
            raise StopIteration(time.time() - began)

    with tempfile.TemporaryDirectory() as folder:
        try:
            tune(
                None, settings, out=folder, trials=trials, workers=workers, progress=stop_at_the_end
            )
        except StopIteration as end:
            storage = f"sqlite:///{Path(folder, 'study.db')}"
            return end.value, optuna.load_study(study_name=None, storage=storage).trials
    raise AssertionError("the study ended early")


def timed(settings, trials, workers):
    return isolated(2, ours, time.time(), settings, trials, workers)


def against_zoo():
    header("Tuner", "Trials", "Seconds", "Trials/min")
    seconds, sampled = isolated(2, zoo, 2, 1)
    count = len(sampled)
    row("RL Zoo, two processes", count, f"{seconds:.0f}", f"{60 * count / seconds:.1f}")
    same = {
        "hyperparameters": sampled[0],
        "search": {"hyperparameters": sampled[1:]},
        "evaluation": {"times": 2, "episodes": 5, "mode": "greedy"},
        "study": {"pruner": "none", "sampler": "random"},
    }
    own = timed(CARTPOLE | same, count, 2)[0]
    row(
        "Ours, the same settings",
        count,
        f"{own:.1f}",
        f"{60 * count / own:.0f} ({seconds / own:.1f}×)",
    )


def scaling_and_pruning():
    """The random sampler draws the same trials whatever the workers and the pruner."""
    header("Study of 60 trials", "Seconds", "Pruned", "Distinct trials", "Best value")
    for workers, pruner in [(1, "none"), (2, "none"), (2, "median"), (16, "none")]:
        study = {"steps": 3 * STEPS, "study": {"pruner": pruner, "sampler": "random"}}
        seconds, trials = timed(CARTPOLE | study, 60, workers)
        pruned = sum(each.state.name == "PRUNED" for each in trials)
        distinct, best = len({str(each.params) for each in trials}), max(t.value for t in trials)
        row(
            f"{workers} workers, pruner {pruner}", f"{seconds:.1f}", pruned, distinct, f"{best:.0f}"
        )


if __name__ == "__main__":
    against_zoo()
    scaling_and_pruning()
