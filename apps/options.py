"""The options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Checkpoint(StrEnum):
    best = "best"
    latest = "latest"


Run = Annotated[Path, Argument(help="A run folder.", show_default=False)]
Algo = Annotated[
    str | None,
    Option(help="ppo, dqn, td3, sac, q-learning, …, or your own FILE.py:NAME. Several: ppo,dqn."),
]
Steps = Annotated[int | None, Option(help="Env steps to train for.")]
Seed = Annotated[int | None, Option(help="The one seed that all others come from.")]
Device = Annotated[str | None, Option(help="auto, cpu or cuda.")]
ConfigFile = Annotated[Path | None, Option("--config", help="A YAML config.")]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Any config key, as in hyperparameters.gamma=0.9."),
]
Out = Annotated[Path | None, Option(help="The run folder. Default: a new one under runs/.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
AllowImport = Annotated[
    list[str] | None,
    Option(
        metavar="MODULE", help="Let a config or a run import this module, or the file of this stem."
    ),
]
Which = Annotated[Checkpoint, Option(help="Which checkpoint to use.")]
Seeds = Annotated[
    str | None,
    Option(metavar="N|A,B,…", help="Train on N seeds from --seed up, or on these, and compare."),
]
Workers = Annotated[
    int | None, Option(min=1, help="Runs or trials at a time. Default: one for each core.")
]
