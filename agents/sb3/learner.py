"""Any algorithm of SB3 or sb3-contrib as a `Learner`."""

import functools
import logging
import numbers
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import KVWriter, Logger
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from rlsuite.agents.abilities import Hyperparameters
from rlsuite.agents.batches import Observations, as_masks, length_of, mask_width, stack, take_rows
from rlsuite.agents.deep import quick_start
from rlsuite.agents.deep.dueling import without_streams
from rlsuite.agents.deep.stepping import BetweenUpdates
from rlsuite.agents.extractors import is_small_image
from rlsuite.agents.graphs import Graph
from rlsuite.agents.learner import Learner, Memory, Setup, State
from rlsuite.agents.losses import categorical
from rlsuite.agents.sb3 import added_state, hyperparameters, signatures
from rlsuite.agents.sb3 import state as sb3_state
from rlsuite.agents.sb3.archive import write_zip
from rlsuite.agents.torch_state import check_finite, threads
from rlsuite.core import blame
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.networks.devices import find_device

_SMALL_NETWORK = 200_000  # parameters; below this, torch is faster on one thread
_CHUNK = 1024
_CHECKED_ROWS = 32


class _Latest(KVWriter):
    """Keeps the last value logged under each name."""

    def __init__(self) -> None:
        self.values: dict[str, float] = {}

    def write(self, key_values: dict[str, object], key_excluded: object, step: int = 0) -> None:
        for name, value in key_values.items():
            if isinstance(value, numbers.Real) and not name.startswith("time/"):
                self.values[name] = float(value)


def _normalized(env: VecEnv, setup: Setup, gamma: float) -> VecEnv:
    if not (setup.normalize_observations or setup.normalize_rewards):
        return env
    space, keys = env.observation_space, None
    if isinstance(space, spaces.Dict):
        keys = [key for key, part in space.items() if isinstance(part, spaces.Box)]
    elif setup.normalize_observations and not (
        isinstance(space, spaces.Box) and len(space.shape) < 3
    ):
        raise InputError(f"normalize.observations needs vectors of numbers, not {space}.")
    return VecNormalize(
        env, True, setup.normalize_observations, setup.normalize_rewards, gamma=gamma,
        norm_obs_keys=keys,
    )  # fmt: skip


class SB3Learner(Learner):
    """Wraps `model`, which is there for anything that a `Learner` does not offer."""

    algorithm: ClassVar[Any]
    export_name = "model.zip"

    @classmethod
    def defaults(cls) -> Hyperparameters:
        parameters = signatures.parameters_of(cls.algorithm)
        return {
            key: each.default for key, each in parameters.items() if each.default is not each.empty
        }

    @classmethod
    def filled(cls, given: Hyperparameters, observations: spaces.Space[object]) -> Hyperparameters:
        return hyperparameters.resolve(cls.algorithm, given, observations)

    def __init__(self, env: VecEnv, setup: Setup) -> None:
        find_device(setup.device)
        name, given = setup.name, setup.hyperparameters
        if setup.gamma is not None and "gamma" in self.defaults():
            given = {"gamma": setup.gamma, **given}
        settings = self.filled(given, env.observation_space)
        arguments = hyperparameters.as_arguments(settings, env.action_space)
        self._observation_space = env.observation_space
        if (
            self.abilities.has_replay
            and setup.normalize_rewards
            and env.observation_space.shape == ()
        ):
            raise InputError(
                f"normalize.rewards: SB3 cannot replay {env.observation_space} with it. "
                "Use reward_scale."
            )
        env = _normalized(env, setup, settings.get("gamma", 0.99))
        # Small networks are faster on a CPU, so they take a GPU only when asked to.
        space = env.observation_space
        small = settings["policy"].startswith(("Mlp", "Linear")) or (
            isinstance(space, spaces.Dict)
            and all(is_small_image(part) for part in space.values() if is_image_space(part))
        )
        device = "cpu" if setup.device == "auto" and small else setup.device
        self.abilities.check_actions(name, env.action_space)
        try:
            # Initialisation factorises matrices, which rounds by the number of threads.
            with threads(1):
                self.model = quick_start.build(
                    self.algorithm, env=env, seed=setup.seed, device=device, **arguments
                )
        except (AssertionError, MemoryError, NotImplementedError, TypeError, ValueError) as error:
            if not blame.is_ours(error):
                raise
            message = f"{name}: cannot be built with these settings on this env: {error}"
            raise InputError(message) from None
        self.hyperparameters, policy = settings, self.model.policy
        self.uses_masks = self.abilities.uses_masks(settings)
        if self.uses_masks and not env.has_attr("action_masks"):
            raise InputError(f"{name} needs an env with an `action_masks` method.")
        stochastic = hasattr(getattr(policy, "actor", policy), "action_dist")
        self.can_sample = stochastic and not self.model.use_sde
        self._latest = _Latest()
        self.model.set_logger(Logger(None, [self._latest]))
        self._resumed_from: State | None = None

    @property
    def steps(self) -> int:  # type: ignore[override]
        return int(self.model.num_timesteps)

    @property
    def path(self) -> str:  # type: ignore[override]
        return str(getattr(self.model, "path", "sb3"))

    def learn(self, total_steps: int, between_updates: Callable[[], None]) -> None:
        def hook() -> None:
            if self._resumed_from is not None:
                sb3_state.restore_exploration(self.model, self._resumed_from)
                self._resumed_from = None
            between_updates()
            if self.model.use_sde:  # SB3 drew this rollout's noise before any checkpoint
                self.model.policy.reset_noise(self.model.n_envs)

        if getattr(self.model, "learning_starts", 0) >= total_steps:
            logging.getLogger("rlsuite").warning("This run ends before its learning_starts.")
        size = sum(each.numel() for each in self.model.policy.parameters())
        small = size < _SMALL_NETWORK and self.path != "compiled"
        with threads(1 if small else torch.get_num_threads()):
            self.model.learn(
                total_steps - self.steps,
                BetweenUpdates(hook),
                log_interval=None,
                reset_num_timesteps=False,
            )

    def restart(self) -> None:
        model = self.model
        model._last_obs = model.env.reset()
        model._last_episode_starts = np.ones(model.n_envs, bool)
        if normalizer := model.get_vec_normalize_env():
            model._last_original_obs = normalizer.get_original_obs()
        if buffer := getattr(model, "replay_buffer", None):
            sb3_state.end_episodes(buffer)

    def metrics(self) -> dict[str, float]:
        self.model.dump_logs()
        check_finite(dict(self.model.policy.named_parameters()), self._latest.values)
        return dict(self._latest.values)

    def _prepared(self, observations: Observations) -> Observations:
        normalizer = self.model.get_vec_normalize_env()
        return normalizer.normalize_obs(observations) if normalizer else observations

    def predict(
        self,
        observations: Observations,
        *,
        greedy: bool,
        masks: Array | None = None,
        memory: Memory = None,
        episode_starts: Array | None = None,
    ) -> tuple[Array, Memory]:
        legal = {"action_masks": masks} if self.uses_masks else {}
        deterministic = greedy or not self.can_sample
        actions, memory = self.model.predict(
            self._prepared(observations), memory, episode_starts, deterministic, **legal
        )
        return actions, memory

    def action_probabilities(
        self, observations: Observations, *, greedy: bool, masks: Array | None = None
    ) -> Array:
        count, chunks = length_of(observations), []
        for rows in np.array_split(np.arange(count), -(-count // _CHUNK)):
            batch, legal = take_rows(observations, rows), None if masks is None else masks[rows]
            if greedy or not self.can_sample:
                actions = self.predict(batch, greedy=True, masks=legal)[0]
                chunks.append(np.eye(self.model.action_space.n)[actions])
            else:
                chunks.append(self._chances(batch, legal if self.uses_masks else None))
        return np.concatenate(chunks)

    @torch.no_grad()
    def _chances(self, observations: Observations, masks: Array | None) -> Array:
        policy = self.model.policy
        policy.set_training_mode(False)
        tensor = policy.obs_to_tensor(self._prepared(observations))[0]
        logits = policy.get_distribution(tensor).distribution.logits.cpu().double()
        return categorical.softmax(logits.numpy(), as_masks(masks, *logits.shape))

    def get_state(self) -> State:
        state = sb3_state.capture(self.model)
        if self._resumed_from is not None:  # which the model gets only once it learns again
            state |= self._resumed_from
        if added := added_state.capture(self.model):
            state["added"] = added
        return state

    def set_state(self, state: State, *, env_restored: bool) -> None:
        sb3_state.restore(self.model, state, env_restored)
        added_state.restore(self.model, state.get("added", {}))
        self._resumed_from = {key: state[key] for key in ("noise", "action_space", "random")}

    def graph(self, greedy: bool) -> Graph:
        from rlsuite.agents.sb3.graph import sb3_graph  # it loads all of sb3-contrib

        if "." in self.hyperparameters["policy"] or added_state.is_users(self.algorithm):
            self._check_graph(sb3_graph(self.model, self.uses_masks, samples=False))
        return sb3_graph(self.model, self.uses_masks, samples=self.can_sample and not greedy)

    def _check_graph(self, graph: Graph) -> None:
        """A graph is built from the parts of SB3's policies, which a user's may not act by."""
        space = deepcopy(self._observation_space)
        space.seed(0)
        seen = stack([space.sample() for _ in range(_CHECKED_ROWS)])
        masks = None
        if self.uses_masks:
            masks = np.ones((_CHECKED_ROWS, mask_width(self.model.action_space)), bool)
        if not graph.chooses(self.predict(seen, greedy=True, masks=masks)[0], seen, masks):
            raise InputError(
                f"This {type(self.model.policy).__name__} chooses its actions in a way of its own, "
                "which the ONNX export cannot follow. Export a .zip, and open it with your class."
            )

    def export(self, path: Path) -> None:
        """An SB3 `.zip`, and beside it `VecNormalize`'s file if observations are normalised."""
        normalizer = self.model.get_vec_normalize_env()
        model = without_streams(self.model) if getattr(self.model, "dueling", 0) else self.model
        write_zip(model, path)
        if normalizer and normalizer.norm_obs:
            normalizer.save(path.with_suffix(".vecnormalize.pkl"))


@functools.cache
def as_learner(kind: type[BaseAlgorithm]) -> type[SB3Learner]:
    class Wrapped(SB3Learner):
        algorithm = kind
        abilities = signatures.abilities_of(kind)

    return Wrapped
