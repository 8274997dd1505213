"""AlphaZero: a network that learns from a search which it guides, in games against itself."""

from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
import safetensors.torch
import torch
from gymnasium.spaces import Discrete
from pydantic import Field
from torch.nn import functional

from rlsuite.agents import torch_state
from rlsuite.agents.abilities import Abilities
from rlsuite.agents.alphazero.evaluator import PositionEvaluator
from rlsuite.agents.alphazero.games import BoardGame
from rlsuite.agents.alphazero.network import BoardNetwork
from rlsuite.agents.alphazero.replay import GameReplay
from rlsuite.agents.alphazero.search import Findings, gumbel_search, puct_search
from rlsuite.agents.batches import any_legal
from rlsuite.agents.graphs import Graph, choose
from rlsuite.agents.learner import Learner, Setup, State
from rlsuite.agents.schedules import Linear, Schedule, value_at
from rlsuite.agents.vec_env import EpisodeMonitor, bare_env
from rlsuite.core.documents import Schema
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.networks import optimizers
from rlsuite.networks.devices import find_device

_TREE_ENTRIES = 20_000_000  # games × simulations × actions in one search, to bound its memory
_CLOSE_ENOUGH = 0.01


class Settings(Schema):
    channels: int = Field(default=32, ge=1, le=1024)
    blocks: int = Field(default=3, ge=0, le=80)
    search: Literal["gumbel", "puct"] = "gumbel"
    simulations: int = Field(default=16, ge=2, le=10_000)
    """For each move of self-play."""
    candidates: int = Field(default=8, ge=2, le=362)
    """The moves that Gumbel search considers at the root, in self-play."""
    play_simulations: int = Field(default=64, ge=2, le=100_000)
    """For each move against an opponent."""
    random_moves: float = Field(default=1.5, ge=0)
    """How many moves of a game's opening are random, on average."""
    margin_weight: float = Field(default=0.5, ge=0, le=1)
    """The share of a game's value that is its margin. It teaches the side that always loses."""
    td_lambda: float = Field(default=0.9, ge=0, le=1)
    """1 learns values from the result alone, and 0 from the search alone."""
    moves_per_round: int = Field(default=8, ge=1, le=100)
    """In each game, between one round of updates and the next."""
    learning_rate: Schedule = Linear(start=3e-3, end=1e-4)
    weight_decay: float = Field(default=0.03, ge=0)
    batch_size: int = Field(default=256, ge=1, le=65_536)
    reuse: float = Field(default=4.0, gt=0, le=1000)
    """How often a position is learned from, on average."""
    buffer_size: int = Field(default=50_000, ge=1, le=100_000_000)
    bfloat16: bool | None = None
    """For self-play and updates. By default, where the processor has it."""


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    if device.type != "cpu":
        return False
    if capabilities := getattr(torch.cpu, "get_capabilities", None):
        return bool(capabilities().get("avx512_bf16"))
    # Older releases of torch have only a private way to ask.
    ask = getattr(torch.cpu, "_is_avx512_bf16_supported", None)
    return ask is not None and bool(ask())


class AlphaZero(Learner):
    """Plays `env.num_envs` games against itself by the env's rules. A step is one move."""

    Settings = Settings
    abilities = Abilities(
        masks="always",
        unused=("reward_scale",),
        training_arguments=("komi",),
        has_replay=True,
        plays_itself=True,
    )
    export_name = "network.safetensors"
    path = "torch"

    def __init__(self, env: EpisodeMonitor, setup: Setup) -> None:
        super().__init__(env, setup)
        settings = self.settings
        self.uses_masks = False  # it has the legal moves from the rules
        game = getattr(bare_env(env), "game", None)
        normalizes = setup.normalize_observations or setup.normalize_rewards
        if not isinstance(game, BoardGame) or normalizes:
            raise InputError("alphazero learns rlsuite/Go-v0, without wrappers or `normalize`.")
        self.game = game
        self.device = find_device(setup.device)
        env.reset()
        self._halved = settings.bfloat16
        if self._halved is None:
            self._halved = has_bfloat16(self.device)
        with torch_state.seeded(setup.seed):
            network = BoardNetwork(game.shape[-1], settings.channels, settings.blocks)
        self.network = network.to(self.device)
        self._weights = dict(self.network.named_parameters())
        self._optimizer = optimizers.AdamW(
            network.parameters(), weight_decay=settings.weight_decay, fused=True
        )
        self._random = np.random.default_rng(setup.seed)
        self._states = game.start(env.num_envs)
        self._replay = GameReplay(game, env.num_envs, settings.buffer_size)
        self._owed = 0.0  # positions still to be learned from
        self._games: deque[list[float]] = deque(maxlen=200)  # Black's lead, and the moves
        self._losses: dict[str, float] = {}

    def _fast_arithmetic(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=bool(self._halved))

    def _evaluator(self, game: BoardGame) -> PositionEvaluator:
        return PositionEvaluator(game, self.network, self.settings.margin_weight)

    def _search(
        self, evaluator: PositionEvaluator, states: Array, simulations: int, explore: bool
    ) -> Findings:
        arguments = (
            evaluator.game,
            evaluator,
            states,
            simulations,
            self._random if explore else None,
        )
        if self.settings.search == "puct":
            return puct_search(*arguments)
        return gumbel_search(*arguments, self.settings.candidates if explore else 16)

    def choose(self, game: BoardGame, states: Array, simulations: int | None = None) -> Array:
        """The best move in each state, with no exploration. `game` may have another komi."""
        simulations = simulations or self.settings.play_simulations
        most = max(_TREE_ENTRIES // (simulations * game.points), 1)
        parts = (states[first : first + most] for first in range(0, len(states), most))
        return np.concatenate(
            [self._best(self._evaluator(game), each, simulations) for each in parts]
        )

    def choose_without_search(self, game: BoardGame, states: Array) -> Array:
        """The legal move that the network likes best, as an export plays."""
        legal = game.legal(states)
        logits = self._evaluator(game)(states, legal)[0]
        return np.asarray(np.where(legal, logits, -np.inf).argmax(axis=1))

    def _best(self, evaluator: PositionEvaluator, states: Array, simulations: int) -> Array:
        """All wins look alike to the search, which would fill in its own territory. So where a
        pass ends the game with all that is to be had, it passes."""
        game, found = evaluator.game, self._search(evaluator, states, simulations, False)
        passed = game.play(states, np.full(len(states), game.points))
        payoffs = -evaluator.payoffs(passed)
        enough = game.is_over(passed) & (payoffs > np.maximum(found.values - _CLOSE_ENOUGH, 0))
        return np.where(enough, game.points, found.actions)

    def self_play(self) -> None:
        """A few moves in every game, which share what the network has said."""
        evaluator = self._evaluator(self.game)
        with self._fast_arithmetic():
            for _ in range(self.settings.moves_per_round):
                self._move(evaluator)

    def _move(self, evaluator: PositionEvaluator) -> None:
        game, states, settings, random = self.game, self._states, self.settings, self._random
        actions, policies, values = self._search(evaluator, states, settings.simulations, True)
        chance = settings.random_moves / game.size * np.exp(-game.move_counts(states) / game.size)
        wild, legal = random.random(len(states)) < chance, game.legal(states)
        actions = np.where(wild, any_legal(legal, random), actions)
        # What follows a random move says nothing of the position before it.
        self._replay.add(game.observe(states), policies, values, settings.td_lambda * ~wild)
        self._states = states = game.play(states, actions)
        self.steps += len(states)
        ended = np.flatnonzero(game.is_over(states))
        finals = states[ended]
        moves, owners = game.move_counts(finals), game.areas(finals) * game.movers(finals)[:, None]
        for each in zip(ended.tolist(), moves, evaluator.payoffs(finals), owners, strict=True):
            self._replay.finish(*each)
        self._games.extend(np.column_stack([game.scores(finals), moves]).tolist())
        states[ended] = game.start()

    def _update(self, progress: float) -> None:
        batch = self._replay.sample(self.settings.batch_size, self._random)
        observations, policies, returns, owners = torch_state.to_tensors([*batch], self.device)
        with self._fast_arithmetic():
            logits, values, owner_logits = self.network(observations)
        losses = {
            "policy": functional.cross_entropy(logits, policies),
            "value": functional.mse_loss(values, returns),
            "owner": functional.binary_cross_entropy_with_logits(owner_logits, (owners + 1) / 2),
        }
        self._optimizer.zero_grad()
        (losses["policy"] + 2 * losses["value"] + 2 * losses["owner"]).backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 2.0)
        self._optimizer.param_groups[0]["lr"] = value_at(self.settings.learning_rate, progress)
        self._optimizer.step()
        self._losses = {f"train/{name}_loss": each.item() for name, each in losses.items()}

    def learn(self, total_steps: int, between_updates: Callable[[], None]) -> None:
        size = self.settings.batch_size
        while self.steps < total_steps:
            between_updates()
            self.self_play()
            if len(self._replay) >= min(size, self.settings.buffer_size // 4 + 1):
                self._owed += (
                    self.settings.reuse * self.settings.moves_per_round * len(self._states)
                )
            while self._owed >= size:
                self._owed -= size
                self._update(self.steps / total_steps)

    def metrics(self) -> dict[str, float]:
        torch_state.check_finite(self._weights, self._losses)
        if not self._games:
            return {}
        leads, moves = np.transpose(self._games)
        played = {"self_play/black_wins": (leads > 0).mean(), "self_play/moves": moves.mean()}
        return played | self._losses

    def predict(self, observations: Array, **_: object) -> tuple[Array, None]:
        return self.choose(self.game, self.game.from_observations(observations)), None

    def get_state(self) -> State:
        return {
            "steps": self.steps,
            "weights": torch_state.to_arrays(self._weights),
            "moments": torch_state.moments_of(self._optimizer, self._weights),
            "random": self._random.bit_generator.state,
            "states": self._states,
            "replay": self._replay.get_state(),
            "owed": self._owed,
            "games": [{"black_lead": lead, "moves": moves} for lead, moves in self._games],
        }

    def set_state(self, state: State, *, env_restored: bool) -> None:
        self.game.check(state["states"])
        torch_state.load_weights(self._weights, state["weights"])
        torch_state.load_moments(self._optimizer, self._weights, state["moments"])
        if state["replay"] is not None:
            self._replay.set_state(state["replay"])
        self.steps = state["steps"]
        self._owed = state["owed"]
        self._states[:] = state["states"]
        self._random.bit_generator.state = state["random"]
        games = ([game["black_lead"], game["moves"]] for game in state["games"])
        self._games = deque(games, self._games.maxlen)

    def graph(self, greedy: bool) -> Graph:
        """The network alone, without the search."""

        def decide(observation: torch.Tensor) -> dict[str, torch.Tensor]:
            logits, values, _ = self.network(observation)
            points = observation[..., self.game.legal_plane].flatten(1) > 0
            legal = torch.cat([points, torch.ones_like(points[:, :1])], dim=1)
            return choose(logits, legal, Discrete(self.game.points + 1)) | {"value": values}

        return Graph(decide, self.network)

    def export(self, path: Path) -> None:
        """`BoardNetwork`'s weights, by torch's names."""
        weights = {name: each.contiguous() for name, each in self.network.state_dict().items()}
        with path.open("xb") as file:
            file.write(safetensors.torch.save(weights))
