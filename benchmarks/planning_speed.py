"""Value iteration against QuantEcon at equal accuracy, and its memory on a million states."""

import resource
import time
from typing import Any

from harness import header, isolated, median_seconds, row

GAMMA, EPSILON = 0.999, 1e-4


def model_of(kind: str, side: int) -> Any:
    from rlsuite.envs.gridworld.env import GridworldEnv

    rows = ["S".ljust(side, "."), *["." * side] * (side - 2), "G".rjust(side, ".")]
    layout = rows if kind == "open" else f"maze-{side}x{side}"
    return GridworldEnv(layout, slip=0.2, step_reward=-1).model()


def side_by_side(kind: str, side: int) -> list[tuple[float, float]]:
    """The seconds and the true error of ours, then of QuantEcon's."""
    import numpy as np
    from quantecon.markov import DiscreteDP
    from scipy import sparse

    from rlsuite.agents.planning import value_iteration

    model = model_of(kind, side)
    exact = value_iteration(model, GAMMA, 1e-9).values
    # QuantEcon's rows must sum to 1, so ending is a move to one more state, which is never left.
    ending = model.ending_chance().reshape(-1, 1)
    blocks = [[model.transitions, ending * (ending > 1e-9)], [None, np.ones((1, 1))]]
    states, actions = np.divmod(np.arange(model.rewards.size + 1), model.rewards.shape[1])
    transitions = sparse.csr_matrix(sparse.block_array(blocks))
    peer = DiscreteDP(np.append(model.rewards, 0), transitions, GAMMA, states, actions)
    # QuantEcon's ε bounds the error of the values by ε/2.
    solvers = [
        lambda: value_iteration(model, GAMMA, EPSILON / 2).values,
        lambda: peer.solve("value_iteration", epsilon=EPSILON, max_iter=10**6).v[:-1],
    ]
    errors = [np.abs(solve() - exact).max() for solve in solvers]
    return [(median_seconds(solve), error) for solve, error in zip(solvers, errors, strict=True)]


def whole_job(kind: str, side: int, gamma: float) -> tuple[float, float]:
    from rlsuite.agents.planning import value_iteration

    began = time.perf_counter()
    value_iteration(model_of(kind, side), gamma, EPSILON)
    return time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    header("Map", "rlsuite", "Error", "QuantEcon", "Error", "Gain")
    for kind, side in [("open", 316), ("maze", 317)]:
        (ours, our_error), (theirs, their_error) = isolated(2, side_by_side, kind, side)
        cells = f"{ours:.2f} s", f"{our_error:.0e}", f"{theirs:.2f} s", f"{their_error:.0e}"
        row(f"{kind} {side}×{side}", *cells, f"{theirs / ours:.1f}×")
    header("Map", "γ", "Build and solve", "Peak memory")
    for gamma in (GAMMA, 1.0):
        seconds, megabytes = isolated(2, whole_job, "open", 1000, gamma)
        row("open 1000×1000", gamma, f"{seconds:.1f} s", f"{megabytes:.0f} MB")
