"""PPO steps per second on four rooms: ours on our env, against Rejax on gymnax's, once compiled.

Both have a 64×64 tanh actor and critic. gymnax gives coordinates, so that is the like-for-like
column; the state index is our default.
"""

from harness import header, isolated, median_seconds, row

ID = "rlsuite/Gridworld-v0"
# The copies of the env, steps a rollout, batch size, epochs, and steps timed.
WORKLOADS = {
    "default": (1, 2048, 64, 10, 40_960),
    "zoo": (8, 32, 256, 20, 51_200),
    "wide": (256, 32, 2048, 4, 409_600),
}


def ours(workload: str, observation: str) -> float:
    import gymnasium as gym

    from rlsuite.agents import PPO
    from rlsuite.agents.vec_env import GymnasiumVecEnv

    copies, n_steps, batch_size, n_epochs, steps = WORKLOADS[workload]
    arguments = {"layout": "four-rooms", "observation": observation, "max_episode_steps": 500}
    if copies == 1:
        env = gym.make(ID, **arguments)
    else:
        env = GymnasiumVecEnv(gym.make_vec(ID, copies, autoreset_mode="SameStep", **arguments))
    settings = {"n_steps": n_steps, "batch_size": batch_size, "n_epochs": n_epochs}
    model = PPO("MlpPolicy", env, seed=0, **settings).learn(steps)
    return steps / median_seconds(lambda: model.learn(steps))


def rejax(workload: str) -> float:
    import jax
    from rejax import PPO

    copies, n_steps, batch_size, n_epochs, steps = WORKLOADS[workload]
    algorithm = PPO.create(
        env="FourRooms-misc",
        agent_kwargs={"activation": "tanh", "hidden_layer_sizes": (64, 64)},
        num_envs=copies,
        num_steps=n_steps,
        num_minibatches=copies * n_steps // batch_size,
        num_epochs=n_epochs,
        total_timesteps=steps,
        eval_freq=steps,
        skip_initial_evaluation=True,
    ).replace(eval_callback=lambda *_: ())
    train = jax.jit(algorithm.train)
    jax.block_until_ready(train(jax.random.PRNGKey(0)))
    return steps / median_seconds(lambda: jax.block_until_ready(train(jax.random.PRNGKey(0))))


if __name__ == "__main__":
    header("PPO", "Rejax", "rlsuite, coordinates", "Gain", "rlsuite, index", "Gain")
    for name in WORKLOADS:
        theirs = max(isolated(cores, rejax, name) for cores in (1, 2))
        cells = [f"{theirs:,.0f}"]
        for observation in ("coordinates", "index"):
            speed = isolated(2, ours, name, observation)
            cells += [f"{speed:,.0f}", f"{speed / theirs:.1f}×"]
        row(name, *cells)
