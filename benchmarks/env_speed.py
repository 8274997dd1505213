"""Gridworld steps per second under random actions, against gymnax and Gymnasium's FrozenLake."""

from harness import header, isolated, median_seconds, row

ID = "rlsuite.envs:rlsuite/Gridworld-v0"
STEPS = 2000


def single(env_id: str, arguments: dict[str, str]) -> float:
    import gymnasium as gym
    import numpy as np

    env, actions = gym.make(env_id, **arguments), np.random.default_rng(0).integers(4, size=200_000)
    env.reset(seed=0)

    def run() -> None:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return len(actions) / median_seconds(run)


def vector(copies: int, arguments: dict[str, str]) -> float:
    import gymnasium as gym
    import numpy as np

    env = gym.make_vec(ID, copies, **arguments)
    actions = np.random.default_rng(0).integers(4, size=(STEPS, copies))
    env.reset(seed=0)

    def run() -> None:
        for each in actions:
            env.step(each)

    return actions.size / median_seconds(run)


def gymnax_four_rooms(copies: int) -> float:
    """All the steps in one compiled scan, which is gymnax at its fastest."""
    import gymnax
    import jax

    env, parameters = gymnax.make("FourRooms-misc")
    keys = jax.random.split(jax.random.key(0), (STEPS + 1, copies))
    actions = jax.random.randint(keys[0, 0], (STEPS, copies), 0, 4)
    _, first = jax.vmap(env.reset, (0, None))(keys[0], parameters)

    def step(state, inputs):
        seen, state, *outcome, _ = jax.vmap(env.step, (0, 0, 0, None))(
            inputs[0], state, inputs[1], parameters
        )
        return state, (seen, *outcome)

    run = jax.jit(lambda state, inputs: jax.lax.scan(step, state, inputs))
    inputs = keys[1:], actions
    return actions.size / median_seconds(lambda: jax.block_until_ready(run(first, inputs)), 5)


if __name__ == "__main__":
    header("Env", "rlsuite", "Peer", "Gain")
    ours = isolated(2, single, ID, {"layout": "frozenlake-8x8"})
    theirs = isolated(2, single, "FrozenLake8x8-v1", {})
    row(
        "single, FrozenLake 8×8",
        f"{ours:,.0f}",
        f"Gymnasium {theirs:,.0f}",
        f"{ours / theirs:.1f}×",
    )
    ours = isolated(2, vector, 1024, {"layout": "four-rooms"})
    theirs = max(isolated(cores, gymnax_four_rooms, 1024) for cores in (1, 2))
    row(
        "1,024 copies, four rooms", f"{ours:,.0f}", f"gymnax {theirs:,.0f}", f"{ours / theirs:.1f}×"
    )
    for label, copies, arguments in [
        ("10,240 copies, four rooms", 10_240, {"layout": "four-rooms"}),
        (
            "1,024 copies, 1001×1001 maze",
            1024,
            {"layout": "maze-1001x1001", "exploring_starts": True},
        ),
        ("1,024 copies, window view", 1024, {"layout": "four-rooms", "observation": "window"}),
    ]:
        row(label, f"{isolated(2, vector, copies, arguments):,.0f}", "", "")
