"""A LADDER-style learner (Wang et al. 2017): DQN on text, with actors that run beside the learner.

The paper's layer sizes are not public, so these are ours.
"""

import copy
import queue
import threading
from collections import deque
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from torch import nn

from rlsuite.agents.batches import NO_MASKS, read_masks
from rlsuite.agents.deep.accelerated import extends
from rlsuite.agents.deep.dqn import DQN
from rlsuite.agents.deep.stepping import Step
from rlsuite.agents.losses.temporal_difference import epsilon_greedy
from rlsuite.agents.replay.buffers import Replay, cut_episodes
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.networks.autograd import TorchNetwork

_WAIT = 0.05


class CharacterCNN(BaseFeaturesExtractor):
    """Embeds ASCII codes [N, length], convolves along them twice, and mixes the places."""

    def __init__(self, space: spaces.Box, channels: int = 16, features_dim: int = 128) -> None:
        super().__init__(space, features_dim)
        self.embedding = nn.Embedding(128, 4)
        # As 2-D convolutions of one row with channels last, these run several times faster.
        self.convolutions = nn.Sequential(
            nn.Conv2d(4, channels, (1, 5), stride=(1, 2), padding=(0, 2)),
            nn.ReLU(inplace=True),
            nn.Conv2d(channels, channels, (1, 3), stride=(1, 2), padding=(0, 1)),
            nn.ReLU(inplace=True),
        )
        places = (space.shape[0] + 3) // 4
        self.mix = nn.Sequential(nn.Linear(places * channels, features_dim), nn.ReLU(inplace=True))

    def forward(self, characters: torch.Tensor) -> torch.Tensor:
        picture = self.embedding(characters.long()).unsqueeze(1).permute(0, 3, 1, 2)
        features: torch.Tensor = self.mix(self.convolutions(picture).permute(0, 2, 3, 1).flatten(1))
        return features


def _clone(env: VecEnv) -> VecEnv:
    """A deep copy. SB3's wrappers hold their class's attributes, which cannot be copied."""
    if not isinstance(env, VecEnvWrapper):
        return copy.deepcopy(env)
    own = {key: each for key, each in vars(env).items() if key not in ("venv", "class_attributes")}
    clone = object.__new__(type(env))
    vars(clone).update(vars(env) | copy.deepcopy(own), venv=_clone(env.venv))
    return clone


class _Played(NamedTuple):
    before: Array
    actions: Array
    outcome: Step
    next_masks: Array


class _Actor(threading.Thread):
    """Plays its own copy of the env with its own copy of the network, and posts what happens."""

    def __init__(self, model: "Ladder", seed: int) -> None:
        super().__init__(daemon=True)
        assert model.env is not None
        self._model = model
        self._random = np.random.default_rng(seed)
        self._env = _clone(model.env)
        self._q_net = copy.deepcopy(model.q_net)
        self._env.seed(seed)
        self._threads = torch.get_num_threads()

    def run(self) -> None:
        torch.set_num_threads(self._threads)  # each thread has its own setting
        try:
            self._observations = np.asarray(self._env.reset())
            while self._post(self._play()):
                pass
        except Exception as error:
            self._post(error)

    def _post(self, message: list[_Played] | Exception) -> bool:
        """Wait for room, which keeps the actors from outrunning the learner. False on a stop."""
        while not self._model._stopping.is_set():
            try:
                self._model._inbox.put(message, timeout=_WAIT)
                return True
            except queue.Full:
                continue
        return False

    def _play(self) -> list[_Played]:
        model, env = self._model, self._env
        steps = []
        self._q_net.load_state_dict(model._published)
        network = TorchNetwork(self._q_net, self._q_net, self._q_net.set_training_mode)
        masks = read_masks(env) if model.use_masks else NO_MASKS
        for _ in range(model.train_freq[0]):  # type: ignore[index]
            epsilon = 1.0 if model.num_timesteps < model.learning_starts else model.exploration_rate
            draws = self._random.random((env.num_envs, 2))
            q = network.infer(self._observations)
            actions = epsilon_greedy(q, masks, float(epsilon), draws, True)
            outcome: Step = env.step(actions)
            masks = read_masks(env) if model.use_masks else NO_MASKS
            steps.append(_Played(self._observations, actions, outcome, masks))
            self._observations, *_ = outcome
        return steps


class Ladder(DQN):
    """DQN over a `CharacterCNN`. Which actor's steps come next is a race, so runs differ.

    Args:
        actors: Threads that each play `train_freq` steps at a time, while the learner updates.
    """

    _unsaved = (
        *DQN._unsaved,
        *("_inbox", "_stopping", "_published", "_threads", "_stretch", "_next_masks"),
    )

    @extends(DQN.__init__)
    def __init__(self, *args: Any, actors: int = 2, **kwargs: Any) -> None:
        if not 1 <= actors <= 64:
            raise InputError(f"actors: expected 1 to 64, not {actors}.")
        self.actors = actors
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        space = self.observation_space
        if space.dtype != np.uint8 or len(space.shape or ()) != 1 or self._vec_normalize_env:
            raise InputError(
                f"it reads plain ASCII codes, as in observation=characters, not {space}."
            )
        self.policy_kwargs = {"features_extractor_class": CharacterCNN, **self.policy_kwargs}
        super()._setup_model()

    def _needs_our_update(self) -> bool:
        return True

    def learn(self, *args: Any, **kwargs: Any) -> Self:
        self._inbox: queue.Queue[list[_Played] | Exception] = queue.Queue(self.actors)
        self._stopping = threading.Event()
        self._threads: list[_Actor] = []
        self._stretch: deque[_Played] = deque()
        try:
            return super().learn(*args, **kwargs)
        finally:
            self._stopping.set()
            for thread in self._threads:
                thread.join()

    def _next_stretch(self) -> list[_Played]:
        """Publish the weights, and wait for the next steps that any actor has played."""
        self._published = {key: value.clone() for key, value in self.q_net.state_dict().items()}
        while len(self._threads) < self.actors:
            # Near the training seed, so that no other stream's episodes are played.
            self._threads.append(_Actor(self, (self.seed or 0) + np.random.randint(2**27)))
            self._threads[-1].start()
        if isinstance(steps := self._inbox.get(), Exception):
            raise steps
        return steps

    def _take_step(self, *_: object, **__: object) -> tuple[Array, Array, Step]:
        """One that an actor has taken already."""
        if not self._stretch:
            cut_episodes(self._current_replay().buffer)  # its rows may be another actor's
            self._stretch.extend(self._next_stretch())
        self._last_obs, actions, outcome, self._next_masks = self._stretch.popleft()
        return actions, actions, outcome

    def _keep_step(
        self, buffer: ReplayBuffer, replay: Replay, actions: Array, outcome: Step, *_: object
    ) -> list[int]:
        """With the masks that the actor's own env showed."""
        return super()._keep_step(buffer, replay, actions, outcome, self._next_masks, True)
