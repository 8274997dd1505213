"""Self-play's simulations a second, beside pgx with mctx and OpenSpiel's AlphaZero, and the env's
moves a second.

python benchmarks/go_speed.py [search|env] [CORES]

Every network is untrained, with the same channels and residual blocks. Each move takes 16
simulations. pgx gets the better of float32 and bfloat16. OpenSpiel plays one game at a time on a
core, so it is measured on one and multiplied by the cores.
"""

import sys
import time
from tempfile import TemporaryDirectory

import numpy as np
from harness import header, isolated, row

SIMULATIONS, CANDIDATES, GAMES, SECONDS = 16, 8, 256, 4
BOARDS = [(5, 32, 3), (7, 32, 6), (9, 64, 6)]  # size, channels, blocks


def rate(step, work):
    """`work` a second, after one call to warm up."""
    step()
    began, calls = time.perf_counter(), 0
    while time.perf_counter() - began < SECONDS:
        step()
        calls += 1
    return calls * work / (time.perf_counter() - began)


def ours(size, channels, blocks, bfloat16=None):
    from rlsuite.agents.alphazero.learner import AlphaZero
    from rlsuite.agents.learner import Setup
    from rlsuite.envs.go import rules
    from rlsuite.training.env.vector import make_env

    settings = {"channels": channels, "blocks": blocks, "bfloat16": bfloat16}
    settings |= {"simulations": SIMULATIONS, "candidates": CANDIDATES}
    env = make_env("rlsuite/Go-v0", {"size": size}, GAMES)
    agent = AlphaZero(env, Setup(hyperparameters=settings, seed=0, device="cpu"))
    # Games in their opening share positions, so these begin at every stage, as in a long run.
    state, random = agent.get_state(), np.random.default_rng(0)
    streams, moves = random.integers(2**63, size=GAMES, dtype=np.uint64), np.arange(GAMES) % size**2
    rules.play_at_random(state["states"], streams, moves)
    agent.set_state(state, env_restored=True)
    return rate(agent.self_play, GAMES * SIMULATIONS * agent.settings.moves_per_round)


def pgx_with_mctx(size, channels, blocks, kind):
    import jax
    import jax.numpy as jnp
    import mctx
    import pgx.go
    from pgx.experimental import auto_reset

    env, random = pgx.go.Go(size=size, komi=7.5, history_length=4), np.random.default_rng(0)
    shapes = [(3, 3, 9, channels), *[(3, 3, channels, channels)] * 2 * blocks, (channels, 3)]
    weights = [jnp.asarray(random.normal(0, 0.05, shape), kind) for shape in shapes]

    def convolve(x, weight):
        layout = "NHWC", "HWIO", "NHWC"
        return jax.lax.conv_general_dilated(x, weight, (1, 1), "SAME", dimension_numbers=layout)

    def network(weights, state):
        x = jax.nn.relu(convolve(state.observation.astype(kind), weights[0]))
        for first, second in zip(weights[1:-1:2], weights[2:-1:2], strict=True):
            x = jax.nn.relu(x + convolve(jax.nn.relu(convolve(x, first)), second))
        heads = (x @ weights[-1]).astype(jnp.float32).reshape(GAMES, -1, 3)
        logits = jnp.concatenate([heads[..., 0], heads[..., 1].mean(1, keepdims=True)], axis=1)
        return jnp.where(state.legal_action_mask, logits, -1e30), jnp.tanh(heads[..., 2].mean(1))

    def expand(weights, _, action, before):
        state = jax.vmap(env.step)(before, action)
        logits, value = network(weights, state)
        reward, going = state.rewards[jnp.arange(GAMES), before.current_player], ~state.terminated
        output = {"reward": reward, "discount": -1.0 * going, "value": value * going}
        return mctx.RecurrentFnOutput(prior_logits=logits, **output), state

    @jax.jit
    def move(weights, state, key):
        key, for_search, for_reset = jax.random.split(key, 3)
        logits, value = network(weights, state)
        root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=state)
        found = mctx.gumbel_muzero_policy(
            *(weights, for_search, root, expand, SIMULATIONS),
            invalid_actions=~state.legal_action_mask,
            max_num_considered_actions=CANDIDATES,
        )
        step = jax.vmap(auto_reset(env.step, env.init))
        return step(state, found.action, jax.random.split(for_reset, GAMES)), key

    carried = [jax.vmap(env.init)(jax.random.split(jax.random.key(0), GAMES)), jax.random.key(1)]

    def step():
        carried[:] = jax.block_until_ready(move(weights, *carried))

    return rate(step, GAMES * SIMULATIONS)


def open_spiel(size, channels, blocks):
    import pyspiel
    from open_spiel.python.algorithms import mcts
    from open_spiel.python.algorithms.alpha_zero import evaluator, model_linen

    game = pyspiel.load_game("go", {"board_size": size, "komi": 7.5})
    shape, actions = game.observation_tensor_shape(), game.num_distinct_actions()
    with TemporaryDirectory() as folder:
        model = model_linen.Model.build_model(
            "resnet", shape, actions, channels, blocks, 1e-4, 1e-3, folder
        )
    options = {"solve": False, "child_selection_fn": mcts.SearchNode.puct_value}
    guide = evaluator.AlphaZeroEvaluator(game, model)
    bot = mcts.MCTSBot(game, 2, SIMULATIONS, guide, dirichlet_noise=(0.25, 1), **options)
    states = [game.new_initial_state()]

    def step():
        states[0].apply_action(bot.step(states[0]))
        if states[0].is_terminal():
            states[0] = game.new_initial_state()

    return rate(step, SIMULATIONS)


def any_legal(masks, random):
    return (random.random(masks.shape, np.float32) * masks).argmax(axis=-1)


def our_env(size, copies):
    import gymnasium as gym

    import rlsuite.envs  # noqa: F401

    arguments, random = {"size": size, "opponent": "self"}, np.random.default_rng(0)
    if copies > 1:
        many = gym.make_vec("rlsuite/Go-v0", copies, **arguments)
        many.reset(seed=0)
        return rate(lambda: many.step(any_legal(many.action_masks(), random)), copies)
    env = gym.make("rlsuite/Go-v0", **arguments).unwrapped
    env.reset(seed=0)
    return rate(lambda: env.step(any_legal(env.action_masks(), random))[2] and env.reset(), 1)


def open_spiel_env(size):
    import pyspiel

    game, random = pyspiel.load_game("go", {"board_size": size}), np.random.default_rng(0)
    states = [game.new_initial_state()]

    def step():
        states[0].apply_action(any_legal(np.array(states[0].legal_actions_mask()), random))
        np.array(states[0].observation_tensor(0), np.float32)
        if states[0].is_terminal():
            states[0] = game.new_initial_state()

    return rate(step, 1)


def pgx_env(size, copies):
    import jax
    import pgx.go
    from pgx.experimental import auto_reset

    env, random = pgx.go.Go(size=size, history_length=4), np.random.default_rng(0)
    keys = jax.random.split(jax.random.key(0), copies)
    move, states = jax.jit(jax.vmap(auto_reset(env.step, env.init))), [jax.vmap(env.init)(keys)]

    def step():
        actions = any_legal(np.asarray(states[0].legal_action_mask), random)
        states[0] = jax.block_until_ready(move(states[0], actions, keys))

    return rate(step, copies)


def search(cores):
    header("Board", "Network", "rlsuite", "In float32", "pgx with mctx", "OpenSpiel", "Gain")
    for board in BOARDS:
        own = [isolated(cores, ours, *board, each) for each in (None, False)]
        pgx = max(isolated(cores, pgx_with_mctx, *board, each) for each in ("float32", "bfloat16"))
        peers = pgx, cores * isolated(1, open_spiel, *board)
        names = "{0}×{0}".format(*board), "{2} blocks of {1}".format(*board)
        row(*names, *(f"{each:,.0f}" for each in (*own, *peers)), f"{own[0] / max(peers):.1f}×")


def env(cores):
    header("Board", "One env", "OpenSpiel", "256 copies", "pgx")
    for size in (5, 9, 19):
        jobs = (
            (our_env, size, 1),
            (open_spiel_env, size),
            (our_env, size, 256),
            (pgx_env, size, 256),
        )
        row(f"{size}×{size}", *(f"{isolated(cores, *job):,.0f}" for job in jobs))


if __name__ == "__main__":
    for part in sys.argv[1:2] or ("search", "env"):
        {"search": search, "env": env}[part](int(sys.argv[2]) if sys.argv[2:] else 2)
