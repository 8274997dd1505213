"""Small envs whose answers are known. Importing this registers those that configs name."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Noise(gym.Env):
    """Random observations and rewards in any spaces, with terminations and truncations."""

    def __init__(self, observation_space=None, action_space=None):
        self.observation_space = observation_space or spaces.Box(-2, 2, (3,))
        self.action_space = action_space or spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.steps = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self.steps += 1
        reward, ended = 2 * self.np_random.normal(), bool(self.np_random.random() < 0.1)
        return self.observation_space.sample(), reward, ended, self.steps == 7, {}


class Clock(gym.Env):
    """One state that pays 1 a step, and ends after five by termination or by a time limit."""

    observation_space = spaces.Box(0, 1, (1,))

    def __init__(self, terminates=False, continuous=False):
        self.terminates = terminates
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        over = self.steps == 5
        return (
            np.ones(1, np.float32),
            1.0,
            over and self.terminates,
            over and not self.terminates,
            {},
        )


class Match(gym.Env):
    """One step: see a number in [−1, 1], and be paid for answering with it, or with its sign."""

    observation_space = spaces.Box(-1, 1, (1,))

    def __init__(self, continuous=False):
        self.action_space = spaces.Box(-2, 2, (1,)) if continuous else spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.seen, {}

    def step(self, action):
        if self.action_space.shape:
            return self.seen, 1 - abs(float(action[0] - self.seen[0])), True, False, {}
        return self.seen, float(action == (self.seen[0] > 0)), True, False, {}


class Forbidden(gym.Env):
    """Action a pays a, but only two of the four are legal at each step. An illegal one raises."""

    action_space = spaces.Discrete(4)

    def __init__(self, as_dict=False):
        plain = spaces.MultiBinary(4)
        self.as_dict, self.observation_space = (
            as_dict,
            spaces.Dict(legal=plain) if as_dict else plain,
        )

    def _deal(self):
        self.legal = self.np_random.permutation([1, 1, 0, 0]).astype(np.int8)
        return {"legal": self.legal} if self.as_dict else self.legal

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._deal(), {}

    def action_masks(self):
        return self.legal.astype(bool)

    def step(self, action):
        assert self.legal[action], "an illegal action was taken"
        self.steps += 1
        return self._deal(), float(action), False, self.steps == 10, {}


class Recall(gym.Env):
    """A cue, a blank, and then a payment for repeating the cue. Without memory the best is ½."""

    observation_space, action_space = spaces.Discrete(3), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps = int(self.np_random.integers(2)), 0
        return self.cue, {}

    def step(self, action):
        self.steps += 1
        return 2, float(self.steps == 2 and action == self.cue), self.steps == 2, False, {}


class Faulty(Noise):
    """Returns a NaN at the third step of an episode."""

    def __init__(self, part="reward"):
        super().__init__()
        self.part = part

    def step(self, action):
        observation, reward, *_ = super().step(action)
        if self.steps == 3:
            observation[1] = np.nan if self.part == "observation" else 0
            reward = np.nan if self.part == "reward" else 0
        return observation, reward, False, self.steps == 7, {}


class Drift(gym.vector.VectorEnv):
    """Continuous actions push a noisy point, best kept at 0. Its state can be saved."""

    single_observation_space = single_action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, num_envs, autoreset_mode, max_episode_steps):
        self.num_envs, self.limit = num_envs, max_episode_steps
        self.metadata = {"autoreset_mode": autoreset_mode}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.points, self.steps = self.np_random.uniform(-1, 1, (self.num_envs, 1)), 0
        return self.points.astype(np.float32), {}

    def step(self, actions):
        push = 0.3 * actions + self.np_random.normal(0, 0.05, actions.shape)
        self.points, self.steps = (self.points + push).clip(-1, 1), self.steps + 1
        final, over = (
            self.points.astype(np.float32),
            np.full(self.num_envs, self.steps == self.limit),
        )
        seen = self.reset()[0] if over[0] else final
        return seen, -abs(final[:, 0]), over & False, over, {"final_obs": final}

    def get_state(self):
        return [self.points, self.steps, self.np_random.bit_generator.state]

    def set_state(self, saved):
        self.points, self.steps, self.np_random.bit_generator.state = saved


for env in (Clock, Match, Forbidden, Recall, Faulty):
    gym.register(f"{env.__name__}-v0", env)
gym.register("Drift-v0", Noise, vector_entry_point=Drift, max_episode_steps=13)


def small_talk(count):
    """Made-up dialogues, in which half of all answers to a question are dull."""
    random = np.random.default_rng(0)
    things = ["cats", "dogs", "trains", "books", "apples", "rivers", "songs", "hills", "boats"]
    things += ["figs", "owls", "maps", "hats", "bees", "pies", "cups", "oaks"]
    lines = ["what about {} and {}?", "we saw {} near {}.", "{} need {}!", "tell me of {} or {}"]
    dialogues = []
    for _ in range(count):
        turns = [each.format(*random.choice(things, 2)) for each in random.permutation(lines)]
        dialogues.append([*turns[: random.integers(1, 5)], "i dont know"])
    return dialogues


TINY_DIALOGUE = {
    "env": "rlsuite/Dialogue-v0",
    "n_envs": 1,
    "env_kwargs": {"corpus": small_talk(60), "max_turns": 4},
    "hyperparameters": {
        "model": "tiny",
        "supervised_share": 0.3,
        "supervised_batch": 16,
        "conversations": 2,
        "replies": 3,
        "max_reply_tokens": 6,
    },
}


TAXI = "Taxi-v4" if "Taxi-v4" in gym.registry else "Taxi-v3"  # as in Gymnasium 1.2
