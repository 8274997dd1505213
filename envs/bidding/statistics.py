"""The totals and the price histogram of training auctions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pydantic

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.core.text_files import read_text


@dataclass(frozen=True)
class Statistics:
    """What winning every training auction would have bought: `counts[i]` of them at `prices[i]`."""

    impressions: float
    clicks: float
    cost: float
    prices: Array
    counts: Array

    @classmethod
    def of(cls, clicks: Array, prices: Array) -> Self:
        histogram = np.unique(prices, return_counts=True)
        return cls(len(prices), float(clicks.sum()), float(prices.sum()), *histogram)


class _StatisticsFile(pydantic.BaseModel):
    """The `info.json` of Cai et al.'s iPinYou data."""

    model_config = pydantic.ConfigDict(allow_inf_nan=False)
    imp_train: pydantic.PositiveFloat
    clk_train: pydantic.PositiveFloat
    cost_train: pydantic.PositiveFloat
    price_counter_train: list[pydantic.NonNegativeFloat] = pydantic.Field(min_length=1)


def read_statistics(path: Path) -> Statistics:
    try:
        file = _StatisticsFile.model_validate_json(read_text(path))
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        raise InputError(": ".join(map(str, [path, *problem["loc"], problem["msg"]]))) from None
    counts = np.array(file.price_counter_train)
    prices = np.arange(len(counts), dtype=float)
    return Statistics(file.imp_train, file.clk_train, file.cost_train, prices, counts)
