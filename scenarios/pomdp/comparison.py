"""Three agents on one POMDP: with beliefs, with an LSTM, and with no memory."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from rlsuite.agents.registry import abilities_of
from rlsuite.core.documents import Document
from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.training.config import Layer, merge
from rlsuite.training.report.results import Outcome, Section, as_text, number
from rlsuite.training.resolution import given_settings
from rlsuite.training.trainer import Progress

_RECURRENT = "recurrent-ppo"
MEMORIES: dict[str, Document] = {
    "belief": {"env_kwargs": {"observation": "belief"}},
    "lstm": {"algo": _RECURRENT, "env_kwargs": {"observation": "with-action"}},
    "none": {"env_kwargs": {"observation": "last"}},
}
_KEYS = ("run", "algo", "steps", "seconds", "policy_value", "policy_value_ci")


def with_memory(given: Layer, memory: str) -> Document:
    """`given`, for the agent with that memory. A setting that would give it another is refused."""
    own = MEMORIES[memory]
    observation = own["env_kwargs"]["observation"]
    arguments = given.get("env_kwargs")
    if isinstance(arguments, dict) and arguments.get("observation", observation) != observation:
        raise InputError(
            f"env_kwargs.observation: the agent with memory `{memory}` observes `{observation}`. "
            "For other observations, use `rlsuite train rlsuite/POMDP-v0`."
        )
    if memory == "lstm" and not abilities_of(given.get("algo", _RECURRENT)).has_memory:
        raise InputError(f"algo: the LSTM is {_RECURRENT}'s, and {given['algo']} has none.")
    if memory == "none" and "algo" in given and abilities_of(given["algo"]).has_memory:
        raise InputError(f"algo: {given['algo']} has a memory. Train it with --memory lstm.")
    if memory == "none" and given.get("frame_stack", 1) != 1:
        raise InputError("frame_stack: stacked frames are a memory, and this agent has none.")
    return merge(given, own)


def _agents(given: Layer) -> dict[str, Document]:
    """The settings of all three, checked before any of them trains."""
    for key in ("wrappers", "vec_wrappers"):
        if given.get(key):
            raise InputError(f"{key}: a wrapped POMDP has no known value to compare. Add --memory.")
    belief = with_memory(given, "belief")
    common = merge(belief)
    del common["env_kwargs"]["observation"]
    none = with_memory(common, "none")
    if common.pop("algo", "ppo") != "ppo":
        common.pop("hyperparameters", None)  # they are another algorithm's
    return {"belief": belief, "none": none, "lstm": with_memory(common, "lstm")}


def compare_memories(
    settings: Layer,
    config: Path | None = None,
    out: Path | None = None,
    progress: Progress | None = None,
    allow_import: Collection[str] = (),
) -> Outcome:
    """The belief agent's run is in `out`, and the other two are in folders inside it."""
    from rlsuite.training.report.page import write_page  # Matplotlib is slow to load

    settings = merge(settings, {"env": "rlsuite/POMDP-v0"})
    own = _agents(given_settings(settings, config, allow_import))
    train = partial(runs.train, progress=progress, allow_import=allow_import)
    main = train(own["belief"], out=out)
    folder, results = Path(main.result["run"]), {"belief": main.result}
    for name in ("none", "lstm"):
        results[name] = train(own[name], out=folder / name).result
    table = [["Memory", "Algorithm", "Steps", "Seconds", "Value", "95% interval"]]
    for name, each in results.items():
        costs = each["algo"], f"{each['steps']:,}", f"{each['seconds']:.0f}"
        bounds = " to ".join(map(number, each["policy_value_ci"]))
        table.append([name, *costs, number(each["policy_value"]), bounds])
    table.append(["point-based", "", "", "", number(main.result["optimal_value"]), ""])
    caption = "The discounted value at the start, on fresh episodes. One seed trained each."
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
