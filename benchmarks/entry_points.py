"""Every command and Python entry point, from start to exit, on a small job and on ten times that.

python benchmarks/entry_points.py [WORD ...]    # only the rows that have one of these
"""

import re
import shlex
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import header, row
from whole_process import RLSUITE, run

BRIEF = "--set evaluation.times=1 --set evaluation.episodes=2 --set evaluation.final_episodes=4"
LOAD = "from rlsuite.scenarios import runs; "
CALLS = LOAD + "p = runs.load_policy('{at}/pole'); o = p.make_env().reset()[0]; "
PACKING = "--config {at}/packing.yaml --allow-import packing"
# What is run, and the small value of {n}. Without one, the job has no size.
JOBS = [
    ("gridworld solve {at}/{n}.txt", 10_000),
    ("gridworld train --steps {n}", 100_000),
    ("pomdp solve --points {n}", 500),
    ("pomdp train --memory belief --steps {n}", 100_000),
    ("bidding baselines --episodes {n}", 300),
    ("bidding train --steps {n} " + BRIEF, 200_000),
    ("dialogue train --model tiny --steps {n} " + BRIEF, 200),
    ("go train --steps {n} " + BRIEF, 4096),
    ("go gtp {at}/go --simulations {n}", 100),
    ("backprop --steps {n}", 10_000),
    ("train CartPole-v1 --steps {n}", 20_000),
    ("train " + PACKING + " --steps {n}", 20_000),
    ("train FrozenLake-v1 --algo sarsa --steps 5000 --seeds {n}", 2),
    ("tune gridworld --steps 20000 --trials {n}", 5),
    ("resume {at}/copy --steps {n}", 40_000),
    ("evaluate {at}/pole --episodes {n}", 50),
    ("compare {at}/{n}-runs", 10),
    ("play {at}/grid", None),
    ("export {at}/pole --out model.zip", None),
    ("export {at}/pole --out model.onnx", None),
    ("python: " + CALLS + "[p(o) for _ in range({n})]", 10_000),
    ("python: " + LOAD + "runs.train(dict(env='CartPole-v1', steps={n}))", 20_000),
]


def prepare(at):
    for cells in (10_000, 100_000):
        side = int(cells**0.5)
        rows = ["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"]
        (at / f"{cells}.txt").write_text("\n".join(rows))
    page = (Path(__file__).parents[1] / "docs/your-own.md").read_text()
    for kind, suffix in [("python", "py"), ("yaml", "yaml")]:
        (at / f"packing.{suffix}").write_text(re.search(f"(?s)```{kind}\n(.*?)```", page)[1])
    trainings = {"pole": "train CartPole-v1 --steps 20000", "grid": "gridworld train --steps 50000"}
    for name, words in (trainings | {"go": "go train --steps 2048 " + BRIEF}).items():
        run([*RLSUITE, *words.split(), "--out", at / name])
    for count in (10, 100):
        for seed in range(count):
            config = shutil.copytree(at / "grid", at / f"{count}-runs/{seed}") / "config.yaml"
            config.write_text(config.read_text().replace("seed: 0", f"seed: {seed}"))


def measure(job, size, at):
    shutil.rmtree(at / "copy", ignore_errors=True)
    shutil.copytree(at / "pole", at / "copy")
    kind, _, code = (text := job.format(at=at, n=size)).partition(": ")
    command = [sys.executable, "-c", code] if kind == "python" else [*RLSUITE, *shlex.split(text)]
    seconds, megabytes, _ = run(command, "genmove b\ngenmove w\n" * 5, PYTHONPATH=str(at))
    return f"{seconds:.1f} s, {megabytes:,.0f} MB"


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        prepare(at := Path(folder))
        header("Job", "n", "At n", "At 10 n")
        for job, size in JOBS:
            if any(word in job for word in sys.argv[1:] or [""]):
                label = job.replace(BRIEF, "").replace("{at}/", "").replace("{n}", "n").strip()
                large = measure(job, 10 * size, at) if size else ""
                row(f"`{label}`", f"{size:,}" if size else "", measure(job, size, at), large)
