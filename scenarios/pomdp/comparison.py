"""Three agents on one POMDP: with beliefs, with an LSTM, and with no memory."""

from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from rlsuite.scenarios import runs
from rlsuite.training.config import merge
from rlsuite.training.pipeline import Outcome
from rlsuite.training.results import Section, as_text, number
from rlsuite.training.trainer import Progress

MEMORIES: dict[str, dict[str, Any]] = {
    "belief": {"env_kwargs": {"observation": "belief"}},
    "lstm": {"algo": "recurrent-ppo", "env_kwargs": {"observation": "with-action"}},
    "none": {"env_kwargs": {"observation": "last"}},
}
_KEYS = ("run", "algo", "steps", "seconds", "policy_value", "policy_value_ci")


def compare_memories(
    settings: Mapping[str, Any],
    config: Path | None = None,
    out: Path | None = None,
    progress: Progress | None = None,
    allow_import: Collection[str] = (),
) -> Outcome:
    """The belief agent's run is in `out`, and the other two are in folders inside it."""
    from rlsuite.training.page import write_page  # Matplotlib is slow to load

    settings = merge(settings, {"env": "rlsuite/POMDP-v0"})
    train = partial(runs.train, config=config, progress=progress, allow_import=allow_import)
    main = train(merge(settings, MEMORIES["belief"]), out=out)
    folder, results = Path(main.result["run"]), {"belief": main.result}
    for name in ("none", "lstm"):
        own = merge(settings, MEMORIES[name])
        if name == "lstm" and main.result["algo"] != "ppo":
            own.pop("hyperparameters", None)  # they are another algorithm's
        results[name] = train(own, out=folder / name).result
    table = [["Memory", "Algorithm", "Steps", "Seconds", "Value", "95% interval"]]
    for name, each in results.items():
        costs = each["algo"], f"{each['steps']:,}", f"{each['seconds']:.0f}"
        bounds = " to ".join(map(number, each["policy_value_ci"]))
        table.append([name, *costs, number(each["policy_value"]), bounds])
    table.append(["point-based", "", "", "", number(main.result["optimal_value"]), ""])
    caption = (
        "The discounted value at the start, on the same fresh episodes. One seed trained each."
    )
    write_page(
        page := folder / "comparison.html",
        lambda: [Section("What memory is worth", caption, table=table)],
        title="Three kinds of memory",
        subtitle="The result is that of the agent on beliefs.",
        summary={key: text for key, text in main.summary.items() if key != "Report"},
        note="Each agent's folder has its own report.",
    )
    agents = {name: {key: each[key] for key in _KEYS} for name, each in results.items()}
    summary = main.summary | {"Comparison": str(page)}
    return Outcome(main.result | {"agents": agents}, summary, as_text(table))
