"""The search's evaluator: the score where a game is over, and else the network."""

import numpy as np
import torch

from rlsuite.agents.alphazero.games import BoardGame
from rlsuite.agents.alphazero.network import BoardNetwork
from rlsuite.core.kernels import Array

_BATCH_STEP = 8  # The convolution is compiled anew for each batch size, so there are few of them.


class PositionEvaluator:
    """It asks the network about each position once, so it lasts only until the weights change.

    Successive searches, and games in the same opening, meet many of the same positions.
    """

    def __init__(self, game: BoardGame, network: BoardNetwork, margin_weight: float) -> None:
        self.game = game
        self._network = network
        self._margin_weight = margin_weight
        self._known: dict[int, Array] = {}  # the logits, and then the value

    def payoffs(self, finals: Array) -> Array:
        """What finished games are worth to the player to move."""
        game, weight = self.game, self._margin_weight
        leads = game.scores(finals) * game.movers(finals)
        margins = leads / game.largest_lead
        return np.asarray((1 - weight) * np.sign(leads) + weight * margins)

    @torch.no_grad()
    def _consult(self, states: Array, rows: list[int]) -> Array:
        padding = rows[:1] * (-len(rows) % _BATCH_STEP if len(rows) > _BATCH_STEP else 0)
        observations = torch.from_numpy(self.game.observe(states[rows + padding]))
        logits, values, _ = self._network(observations.to(self._network.stem.weight.device))
        return torch.column_stack([logits, values]).cpu().numpy()

    def __call__(self, states: Array, legal: Array) -> tuple[Array, Array]:
        known, going_on = self._known, legal[:, -1]
        rows = np.flatnonzero(going_on).tolist()
        keys = self.game.keys(states, legal)[going_on].tolist()
        if new := {key: row for key, row in zip(keys, rows, strict=True) if key not in known}:
            known.update(zip(new, self._consult(states, [*new.values()]), strict=False))
        found = np.zeros((len(states), legal.shape[1] + 1), np.float32)
        if rows:
            found[going_on] = [known[key] for key in keys]
        if len(rows) < len(states):
            found[~going_on, -1] = self.payoffs(states[~going_on])
        return found[:, :-1], found[:, -1]
