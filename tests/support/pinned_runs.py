"""What a stored run holds, what it outputs, and the update that it makes from a fixed batch.

`record_runs.py` asks a release these questions, and the tests ask today's code. They are put to the
live learner, never to its checkpoint, so the answers do not depend on how that is laid out.
Only a table's update depends on what the learner draws, and it stores its stream.
"""

import inspect
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
from gymnasium import spaces

from rlsuite.agents.dialogue.supervised import add_likelihood_gradient, send_back
from rlsuite.agents.tabular import steps as table_steps

ROWS = 8


def fixed_numbers():
    """NumPy promises never to change this generator's stream."""
    return np.random.RandomState(0)


def fixed_points(space, count, numbers):
    if isinstance(space, spaces.Discrete):
        return numbers.randint(space.n, size=count, dtype=np.int64)
    low, high = space.low.clip(-1), space.high.clip(max=1)
    return numbers.uniform(low, high, (count, *space.shape)).astype(space.dtype)


def copies(values):
    return {
        name: np.array(each.detach().numpy() if torch.is_tensor(each) else each, order="C")
        for name, each in values.items()
    }


class Probe:
    """`weights` and `optimizers` are the learner's own. `held` is the rest of what it remembers."""

    def __init__(self, experiment):
        self.learner, self.env = experiment.learner, experiment.env
        self.curve = experiment.curve
        self.numbers = fixed_numbers()

    def observations(self, count):
        return fixed_points(self.env.observation_space, count, self.numbers)

    def actions(self, count):
        return fixed_points(self.env.action_space, count, self.numbers)

    def env_actions(self):
        return self.actions(self.env.num_envs)

    def optimizers(self):
        return [self.learner._optimizer]

    def moments(self):
        names = {weight: name for name, weight in self.weights().items()}
        return {
            f"{names[weight]}/{kind}": moment
            for optimizer in self.optimizers()
            for weight, moments in optimizer.state.items()
            for kind, moment in moments.items()
        }

    def changes(self):
        """What `update` adds to each weight."""
        before = copies(self.weights())
        self.update()
        return {name: after - before[name] for name, after in copies(self.weights()).items()}

    def env_steps(self):
        """How an env that was saved goes on."""
        env = self.env
        if not hasattr(getattr(env.unwrapped, "env", None), "get_state"):
            return {}
        steps = [[*map(np.array, env.step(self.env_actions())[:3])] for _ in range(3)]
        seen, rewards, dones = zip(*steps, strict=True)
        return {"observations": seen, "rewards": rewards, "dones": dones, "returns": env.returns}

    def answers(self):
        """Arrays by `section/name`. This changes the learner, so it can be asked only once."""
        curve = [[point.steps, point.value, point.greedy] for point in self.curve]
        sections = {
            "weights": copies(self.weights()),
            "moments": copies(self.moments()),
            "held": copies(self.held() | {"steps": self.learner.steps, "curve": curve}),
            "outputs": copies(self.outputs()),
            "env": copies(self.env_steps()),
            "update": self.changes(),
        }
        return {f"{key}/{name}": part[name] for key, part in sections.items() for name in part}


class SB3(Probe):
    def __init__(self, experiment):
        super().__init__(experiment)
        self.model = self.learner.model

    def weights(self):
        weights = dict(self.model.policy.named_parameters())
        if hasattr(self.model, "log_ent_coef"):
            weights["log_ent_coef"] = self.model.log_ent_coef
        return weights

    def optimizers(self):
        model = self.model
        if not hasattr(model, "critic"):
            return [model.policy.optimizer]
        entropy = [model.ent_coef_optimizer] if hasattr(model, "log_ent_coef") else []
        return [model.actor.optimizer, model.critic.optimizer, *entropy]

    def held(self):
        model = self.model
        names = ("_n_updates", "_n_calls", "_episode_num", "_current_progress_remaining")
        names += ("exploration_rate", "_last_obs", "_last_episode_starts", "_last_lstm_states")
        held = {name: getattr(model, name, None) for name in names}
        held["episodes"] = [[each["r"], each["l"]] for each in model.ep_info_buffer]
        if normalizer := model.get_vec_normalize_env():
            for name in ("obs_rms", "ret_rms"):
                statistics = vars(getattr(normalizer, name))
                held |= {f"{name}.{key}": statistics[key] for key in ("mean", "var", "count")}
        return {name: each for name, each in held.items() if each is not None}

    def outputs(self):
        seen = self.observations(ROWS)
        masks = np.ones((ROWS, self.env.action_space.n), bool) if self.learner.uses_masks else None
        actions, memory = self.learner.predict(seen, greedy=True, masks=masks)
        return {"actions": actions} | ({} if memory is None else {"memory": memory})


class OnPolicy(SB3):
    def outputs(self):
        outputs = super().outputs()
        if (
            isinstance(self.env.action_space, spaces.Discrete)
            and self.learner.hyperparameters.get("policy") != "MlpLstmPolicy"
        ):
            seen = self.observations(ROWS)
            outputs["probabilities"] = self.learner.action_probabilities(seen, greedy=False)
        return outputs

    def update(self):
        """The cases have one minibatch to a rollout, so its order does not matter."""
        buffer = self.model.rollout_buffer
        buffer.reset()
        count = buffer.buffer_size * buffer.n_envs
        buffer.observations[:] = self.observations(count).reshape(buffer.observations.shape)
        buffer.actions[:] = self.actions(count).reshape(buffer.actions.shape)
        for column in (buffer.values, buffer.advantages, buffer.returns):
            column[:] = self.numbers.normal(size=column.shape)
        buffer.log_probs[:] = -1.5
        buffer.full = True
        with mock.patch("numpy.random.randint", return_value=0):  # where an LSTM's batch begins
            self.model.train()


class OffPolicy(SB3):
    def rows(self):
        buffer = self.model.replay_buffer
        names = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")
        return {
            name: getattr(buffer, name) for name in (*names, "next_masks") if hasattr(buffer, name)
        }

    def held(self):
        buffer = self.model.replay_buffer
        priorities = {"priorities": buffer.sum_tree} if hasattr(buffer, "sum_tree") else {}
        return super().held() | self.rows() | priorities | {"pos": buffer.pos, "full": buffer.full}

    def update(self):
        """Each step sees a buffer filled with one stored transition, so any draw gives that one."""
        stored, buffer = copies(self.rows()), self.model.replay_buffer
        for row in range(4):
            for name, array in self.rows().items():
                array[:] = stored[name][5 * row, 0]
            buffer.dones[:] = buffer.timeouts[:] = 1  # a time limit ends any n-step window
            with (  # SAC's noise is ½, where SB3 draws it and where we do
                mock.patch("torch.distributions.Normal.rsample", lambda it: it.loc + it.scale / 2),
                mock.patch("torch.randn", lambda *shape: torch.full(shape, 0.5)),
            ):
                self.model.train(gradient_steps=1, batch_size=1)


class Table(Probe):
    def weights(self):
        memory, used = self.learner.memory, self.learner.rows.used
        return {"q": memory.q[:used], "other": memory.other[:used], "v": memory.v[:used]}

    def optimizers(self):
        return []

    def moments(self):
        """Visits set a table's step sizes, as moments do a network's."""
        return {"visits": self.learner.memory.visits[: self.learner.rows.used]}

    def held(self):
        learner = self.learner
        known = np.array([*learner.rows.known], np.int64)
        return {"known": known, "counters": learner.memory.counters} | learner.metrics()

    def outputs(self):
        return {"values": self.learner.state_values()}

    def update(self):
        """The last step ends the episode that the run was stopped in."""
        learner = self.learner
        learner._make_room(ROWS)
        states = self.numbers.randint(learner.rows.used, size=ROWS + 1).tolist()
        for step, action in enumerate(self.actions(ROWS).tolist()):
            transition = states[step], action, self.numbers.normal(), states[step + 1]
            tables = learner.memory, learner.experience
            table_steps.learn(learner._rule(0.5), *tables, *transition, step == ROWS - 1, False)


class Classical(Probe):
    @property
    def encoder(self):
        return getattr(self.learner, "encoder", None) or self.learner.code  # as 0.3.0 names it

    def weights(self):
        parts = self.learner.parts.items()
        return {name: each for key, part in parts for name, each in part.named_parameters(key)}

    def optimizers(self):
        return [part.optimizer for part in self.learner.parts.values()]

    def held(self):
        return {"scale": self.encoder.scale, "returns": [*self.learner.returns]}

    def outputs(self):
        inputs = self.encoder(self.observations(ROWS))
        return {"policy": self.learner.policy.network.infer(inputs)}

    def update(self):
        learner, count = self.learner, self.env.num_envs
        inputs = self.encoder(self.observations(count))
        step = SimpleNamespace(
            inputs=inputs,
            actions=self.actions(count),
            outputs=learner.policy.network.infer(inputs),
            rewards=self.numbers.normal(size=count).astype(np.float32),
            after=self.encoder(self.observations(count)),
            terminated=np.arange(count) % 2 == 0,
            dones=np.ones(count, bool),
        )
        fixed = learner.step()._replace(**vars(step))
        with mock.patch.object(learner, "step", return_value=fixed):
            if hasattr(learner, "update"):  # A3C's `learn` would start workers
                learner.update(0.5)
            else:
                learner.learn(learner.steps + 1, lambda: None)


class AlphaZero(Probe):
    def weights(self):
        return dict(self.learner.network.named_parameters())

    def env_actions(self):
        """A pass is always legal."""
        return np.full(self.env.num_envs, self.learner.game.points)

    def held(self):
        learner = self.learner
        names = ("_planes", "_policies", "_owners", "_values", "_traces", "_ready", "_rounds")
        replay = {name: getattr(learner._replay, name) for name in names}
        return replay | {"states": learner._states, "games": learner._games, "owed": learner._owed}

    def outputs(self):
        boards = self.numbers.randint(2, size=(ROWS, *self.learner.game.shape))
        found = self.learner.network(torch.tensor(boards, dtype=torch.float32))
        return dict(zip(["logits", "values", "owners"], found, strict=True))

    def update(self):
        """From the first stored positions, each turned another way."""
        self.learner._random = SimpleNamespace(
            choice=lambda cells, count: cells[:count],
            integers=lambda limit, size: np.arange(size) % limit,
        )
        self.learner._update(0.5)


class Dialogue(Probe):
    def weights(self):
        return {
            f"{role}.{name}": weight
            for role in ("policy", "supervised", "backward")
            for name, weight in getattr(self.learner, role).network.trained().items()
        }

    def held(self):
        learner = self.learner
        is_old = hasattr(learner, "room")  # as 0.3.0 names them
        rewards = learner.room.judge if is_old else learner.simulator.reward_model
        scales = {name: [*map(float, each)] for name, each in rewards.scales.items()}
        return scales | {"stage": learner.stage, "recent": np.concatenate(learner._recent)}

    def outputs(self):
        likelihood = inspect.getmodule(send_back)  # which has moved since 0.3.0
        policy = self.learner.policy
        examples = [policy.example((question,), reply) for question, reply, _ in CHATS[:ROWS]]
        return {"log_probabilities": likelihood.log_probabilities(policy.network, examples)}

    def update(self):
        policy = self.learner.policy
        examples = [policy.example(("what about owls?",), "owls need figs!")]
        add_likelihood_gradient(policy.network, examples)
        self.learner._descend(1e-3, len(examples))


def _case(probe, env, algo, steps, hyperparameters, **settings):
    evaluation = {"times": 4, "episodes": 20, "final_episodes": 2}
    common = {"algo": algo, "steps": steps, "evaluation": evaluation, "checkpoint_seconds": 1e6}
    return probe, env | common | {"hyperparameters": hyperparameters} | settings


GRID = {
    "env": "rlsuite/Gridworld-v0",
    "env_kwargs": {"layout": "russell-norvig", "max_episode_steps": 20},
    "gamma": 0.9,
}
PENDULUM = {"env": "Pendulum-v1", "env_kwargs": {"max_episode_steps": 40, "g": 2.0}}
BIDDING = {"env": "rlsuite/Bidding-v0", "env_kwargs": {"auctions": 25, "observation": "belief"}}
POMDP = {"env": "rlsuite/POMDP-v0", "gamma": 0.75}
GO = {"env": "rlsuite/Go-v0", "env_kwargs": {"size": 5}}
NOUNS = ["owls", "figs", "cats", "maps", "bees", "cups"]
CHATS = [[f"what about {a}?", f"{a} need {b}!", "i dont know"] for a in NOUNS for b in NOUNS[:3]]
DIALOGUE = {"env": "rlsuite/Dialogue-v0", "env_kwargs": {"corpus": CHATS, "max_turns": 2}}

NORMALIZED = {"observations": True, "rewards": True}
TINY = {"learning_rate": 0.005, "policy_kwargs": {"net_arch": [6, 6]}}
PPO = TINY | {"n_steps": 16, "batch_size": 64, "n_epochs": 2}
LSTM = PPO | {"policy_kwargs": {"net_arch": [6], "lstm_hidden_size": 4}}
REPLAY = TINY | {"buffer_size": 200, "learning_starts": 50, "batch_size": 32, "train_freq": 1}
SWITCHES = dict.fromkeys(["double_q", "dueling", "prioritized_replay", "use_masks"], True)
DQN = REPLAY | SWITCHES | {"n_steps": 2, "target_update_interval": 70, "gradient_steps": 1}
NOISE = {"kind": "ornstein-uhlenbeck", "sigma": 0.3}
TD3 = REPLAY | {"action_noise": NOISE, "target_policy_noise": 0.0, "gamma": 0.9}
TABLE = {"learning_rate": 0.5, "patience": 5}
SAC = REPLAY | {"gamma": 0.9}
CRITIC = {"learning_rate": 0.0005, "net_arch": [6, 6], "gamma": 0.9}
GRADIENTS = {"learning_rate": 0.003, "net_arch": [6, 6]}
SELF_PLAY = {"channels": 4, "blocks": 1, "buffer_size": 200, "bfloat16": False}
SELF_PLAY |= {"simulations": 8, "play_simulations": 8, "batch_size": 32}
LANGUAGE = {"model": "../format-1/base-model", "layers": 1, "backward_share": 0.1}
LANGUAGE |= {"supervised_batch": 16, "conversations": 2, "replies": 2, "max_reply_tokens": 6}

CASES = {
    "ppo-stacked": _case(OnPolicy, BIDDING, "ppo", 6000, PPO, n_envs=4, frame_stack=2),
    "ppo-normalized": _case(OnPolicy, PENDULUM, "ppo", 30_000, PPO, n_envs=4, normalize=NORMALIZED),
    "a2c": _case(OnPolicy, GRID, "a2c", 6000, TINY, n_envs=4),
    "lstm": _case(OnPolicy, POMDP, "recurrent-ppo", 3000, LSTM, n_envs=4),
    "dqn": _case(OffPolicy, GRID, "dqn", 3000, DQN, n_envs=2),
    "td3": _case(OffPolicy, PENDULUM, "td3", 6000, TD3, n_envs=1),
    "sac": _case(OffPolicy, PENDULUM, "sac", 12_000, SAC, n_envs=4, normalize=NORMALIZED),
    "double-q": _case(Table, {"env": "Blackjack-v1"}, "double-q-learning", 2000, TABLE),
    "dyna-q": _case(Table, GRID, "dyna-q", 1000, TABLE),
    "monte-carlo": _case(Table, GRID, "mc-prediction", 1000, {}),
    "reinforce": _case(Classical, GRID, "reinforce", 8000, GRADIENTS, n_envs=4),
    "actor-critic": _case(
        Classical, PENDULUM, "actor-critic", 20_000, CRITIC, normalize={"observations": True}
    ),
    "a3c": _case(Classical, GRID, "a3c", 12_000, GRADIENTS | {"n_steps": 4}, n_envs=2),
    "alphazero": _case(AlphaZero, GO, "alphazero", 4000, SELF_PLAY, n_envs=4),
    "dialogue": _case(Dialogue, DIALOGUE, "dialogue", 800, LANGUAGE),
}
"""By name, the probe and the settings. Runs are trained and opened from their parent folder."""
