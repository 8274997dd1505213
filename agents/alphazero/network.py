"""A residual network over a board."""

import torch
from torch import Tensor, nn


class _Block(nn.Module):
    """It begins as the identity, so it trains without normalisation (Zhang et al. 2019)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))
        nn.init.kaiming_normal_(self.first.weight)
        nn.init.zeros_(self.second.weight)

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.second(self.first(features).relu_())
        return change.add_(features).relu_()


class BoardNetwork(nn.Module):
    """From [N, size, size, planes] to logits [N, points + 1], values [N] and owners [N, points].

    The last logit is for passing. A value lies in (−1, 1). An owner is the logit that a point ends
    as the mover's, which teaches far more from each game than its result alone (Wu 2019).
    """

    def __init__(self, planes: int, channels: int, blocks: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(planes, channels, 3, padding=1)
        nn.init.kaiming_normal_(self.stem.weight)
        self.blocks = nn.Sequential(*(_Block(channels) for _ in range(blocks)))
        self.per_point = nn.Linear(channels, 2)
        self.per_board = nn.Sequential(nn.Linear(channels, 64), nn.ReLU(), nn.Linear(64, 2))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = self.blocks(self.stem(observations.permute(0, 3, 1, 2)).relu_())
        features = features.permute(0, 2, 3, 1).flatten(1, 2).float()
        with torch.autocast(features.device.type, enabled=False):  # Close values must not tie.
            points, board = self.per_point(features), self.per_board(features.mean(dim=1))
        return torch.cat([points[..., 0], board[:, :1]], dim=1), board[:, 1].tanh(), points[..., 1]
