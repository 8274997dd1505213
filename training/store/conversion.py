"""Checkpoints that have no version, as run formats 1 and 2 hold them, turned into version 1.

Nothing else knows their layout. It went by position: lists of arrays, numbered weights, and flat
arrays with padding. Where it did not record a name, the run's own learner or env gives it.
Replay buffers are only renamed, so one that is on disk stays there.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from rlsuite.agents.alphazero.learner import AlphaZero
from rlsuite.agents.classical.base import PolicyLearner, TrainableNetwork
from rlsuite.agents.learner import State
from rlsuite.agents.sb3.learner import SB3Learner
from rlsuite.agents.sb3.state import with_named_weights
from rlsuite.agents.tabular.learner import Tabular
from rlsuite.core.kernels import Array
from rlsuite.envs.bidding.vector import BiddingVectorEnv
from rlsuite.envs.go import rules
from rlsuite.envs.go.vector import GoVectorEnv
from rlsuite.envs.gridworld.vector import GridworldVectorEnv
from rlsuite.envs.pomdp.dynamics import NOTHING_SEEN
from rlsuite.envs.pomdp.vector import PomdpVectorEnv
from rlsuite.training.env.vector import restorable
from rlsuite.training.experiment import Experiment

_POINT = ("steps", "value", "greedy", "parts", "cost")
_SB3_ATTRIBUTES = {
    "num_timesteps": "steps",
    "_n_updates": "updates",
    "_episode_num": "episodes",
    "_n_calls": "vector_steps",
    "_current_progress_remaining": "share_remaining",
    "exploration_rate": "exploration_rate",
    "weights": "mean_policy",
    "_last_obs": "observations",
    "_last_original_obs": "unnormalized_observations",
    "_last_episode_starts": "episode_starts",
}
_TABLE_ARRAYS = (
    *("q", "other", "v", "visits", "stream", "counters"),
    *("episode/states", "episode/rewards", "episode/alphas"),
    *("pairs/first", "pairs/visits", "pairs/tried", "outcomes", "outcomes/reward", "sizes"),
)
_OUTCOME_COLUMNS = ("outcomes/pair", "outcomes/successor", "outcomes/count", "outcomes/next")
_GAME_REPLAY = ("planes", "policies", "owners", "values", "traces", "ready")
_BIDDING_NAMES = {
    "ledgers": "episode_totals",
    "grudge": "markup",
    "richness": "click_level",
    "dearness": "price_level",
}
_PADDED_TO = 16


def convert(old: State, experiment: Experiment) -> State:
    """`experiment` is the run's, and is left as it is."""
    return old | {
        "version": 1,
        "learner": _learner(old["learner"], experiment),
        "env": old["env"] and _env(old["env"], experiment),
        "curve": [dict(zip(_POINT, point, strict=False)) for point in old["curve"]],  # it grew
        "data": old.get("data", {}),
        "code": [],
    }


def _named(names: Iterable[str], values: Iterable[object]) -> State:
    return dict(zip(names, values, strict=True))


def _running(streams: Array, elapsed: Array) -> State:
    """The driver's part. Training resets in the same step, so no saved episode had ended."""
    count = len(streams)
    flags = {name: np.zeros(count, bool) for name in ("terminated", "truncated")}
    return flags | {"streams": streams[:, None], "elapsed": elapsed, "live": np.ones(count, bool)}


def _go(old: State, env: GoVectorEnv) -> State:
    boards, elapsed, _, streams = old["parts"]
    env.game.check(boards)
    legal = np.ones((len(boards), env.game.points + 1), bool)
    legal[:, :-1] = env.game.observe(boards)[..., rules.LEGAL].reshape(len(boards), -1)
    return _running(streams, elapsed) | {"state/board": boards, "state/legal": legal}


def _pomdp(old: State) -> State:
    states, elapsed, actions, seen, beliefs, streams = old["parts"]
    return _running(streams, elapsed) | {
        "state/last/state": states,
        "state/last/action": actions,
        "state/last/seen": np.where(elapsed, seen, NOTHING_SEEN),
        "state/belief": beliefs,
    }


def _bidding(old: State, env: BiddingVectorEnv) -> State:
    state = {}
    for name, each in old["exchange"].items():
        parts = [_BIDDING_NAMES.get(part, part) for part in name.removesuffix("/").split("/")]
        state["/".join(["state", *parts])] = each
    if old["beliefs"]:
        names = "filter/beliefs", "filter/expected", "filter/pctr", "filter/winning"
        state |= _named(names, old["beliefs"])
    elapsed = np.ceil(state["state/episode_totals/auctions"] / env.options.hold).astype(np.int64)
    streams = state.pop("state/streams")
    return _running(streams, elapsed) | state


def _env(old: State, experiment: Experiment) -> State:
    env, stacks = restorable(experiment.env)
    native = old["env"]
    if isinstance(env, GridworldVectorEnv):
        native = _running(native["streams"], native["elapsed"]) | {"state/cell": native["states"]}
    elif isinstance(env, GoVectorEnv):
        native = _go(native, env)
    elif isinstance(env, PomdpVectorEnv):
        native = _pomdp(native)
    elif isinstance(env, BiddingVectorEnv):
        native = _bidding(native, env)
    frames = _named(stacks, old.get("frames", ()))
    return {"native": native, "frames": frames} | {key: old[key] for key in ("returns", "lengths")}


def _learner(old: State, experiment: Experiment) -> State:
    learner = experiment.learner
    if isinstance(learner, SB3Learner):
        return _sb3(dict(old), learner)
    if isinstance(learner, Tabular):
        return _table(dict(old))
    if isinstance(learner, PolicyLearner):
        return _policy_gradient(dict(old), learner)
    if isinstance(learner, AlphaZero):
        return _alphazero(dict(old))
    return _dialogue(dict(old))


def _sb3(state: State, learner: SB3Learner) -> State:
    state["modules"] = with_named_weights(learner.model, state["modules"])
    state["recent"] = [_named(("return", "length"), each) for each in state.pop("episodes")]
    attributes = state.pop("attributes")
    state |= {new: attributes[old] for old, new in _SB3_ATTRIBUTES.items() if old in attributes}
    if memory := attributes.get("_last_lstm_states"):
        lstms = [_named(("hidden", "cell"), each) for each in memory]
        state["memory"] = _named(("pi", "vf"), lstms)
    state["statistics"] = {
        "obs/all" if name == "obs/" else name: _named(("mean", "variance", "count"), each)
        for name, each in state["statistics"].items()
    }
    cpu, *cuda = state["random"]["torch"]
    state["random"] = state["random"] | {"torch": cpu, "cuda": cuda}
    if replay := state.get("replay"):
        arrays = {name.removesuffix("/"): each for name, each in replay["arrays"].items()}
        if "_current_ep_start" in arrays:
            arrays["open_episode_starts"] = arrays.pop("_current_ep_start")
        state["replay"] = replay | {"arrays": arrays}
    return state


def _table(state: State) -> State:
    state |= _named(_TABLE_ARRAYS, state.pop("arrays"))
    counters = np.asarray(state["counters"]).tolist()
    state["counters"] = _named(("chosen_action", "episode_length", "episodes"), counters)
    state["pairs_tried"], _ = np.asarray(state.pop("sizes")).tolist()
    columns = np.asarray(state.pop("outcomes")).T
    return state | _named(_OUTCOME_COLUMNS, columns)


def _policy_gradient(state: State, learner: PolicyLearner) -> State:
    """The list had three arrays for each network, and then the scale."""
    *arrays, scale = map(np.asarray, state.pop("arrays"))
    triples = [arrays[first : first + 3] for first in range(0, len(arrays), 3)]
    networks = {
        name: _unflattened(part, *triple)
        for (name, part), triple in zip(learner.parts.items(), triples, strict=True)
    }
    return state | {"networks": networks, "scale": scale}


def _unflattened(part: TrainableNetwork, values: Array, moments: Array, counts: Array) -> State:
    means, squares = moments
    tensors, start = {}, 0
    for (name, weight), count in zip(part.named_parameters(), counts, strict=True):
        span = slice(start, start + weight.numel())
        tensors[f"weights/{name}"] = values[span].reshape(weight.shape)
        tensors[f"moments/{name}/step"] = np.array(count)
        tensors[f"moments/{name}/exp_avg"] = means[span].reshape(weight.shape)
        tensors[f"moments/{name}/exp_avg_sq"] = squares[span].reshape(weight.shape)
        start += math.ceil(weight.numel() / _PADDED_TO) * _PADDED_TO
    if start != len(values):
        raise ValueError(f"a network has {len(values)} weights, not {start}")
    return tensors


def _by_name(moments: dict[int, State], names: Sequence[str]) -> State:
    return {names[index]: each for index, each in moments.items()}


def _alphazero(state: State) -> State:
    replay = state["replay"]
    return state | {
        "moments": _by_name(state["moments"], list(state["weights"])),
        "replay": {"rounds": replay["rounds"]} | _named(_GAME_REPLAY, replay["parts"]),
        "games": [_named(("black_lead", "moves"), each) for each in state["games"]],
    }


def _dialogue(state: State) -> State:
    """Each of its models has the same names for its weights."""
    moments = _by_name(state.pop("optimizer"), list(state["weights"]["policy"]))
    return state | {"moments": moments}
