"""An account described in one line of fixed width, as ASCII codes."""

import math

import numpy as np

from rlsuite.core.kernels import Array
from rlsuite.envs.bidding.account import Campaign


def _pattern(typical: float) -> str:
    """Digits for up to ten times `typical` or more, and to a tenth of it or finer: `0.00`."""
    magnitude = math.floor(math.log10(typical))
    return "0" * max(magnitude + 2, 1) + ("." + "0" * (1 - magnitude) if magnitude < 1 else "")


class AccountFormatter:
    """Writes lines like this one. A number too large for its digits shows as all nines.

    `shop-mobile  ctr 03.1% worth 121 time 073% budget 061% bid 042 won 1 paid 042 click 0 sale 0`
    """

    def __init__(self, campaign: Campaign, segment_names: tuple[str, ...], hold: int) -> None:
        money, count = _pattern(campaign.price), "0" * len(str(hold))
        # The words before a number, its digits, the account's field, and the factor on that.
        fields = [
            (" ctr ", _pattern(100 * campaign.pctr), "pctr", 100),
            ("% worth ", money, "value", 1),
            (" time ", "000", "auctions_left", 100 / campaign.auctions),
            ("% budget ", "000", "budget_left", 100 / campaign.budget),
            ("% bid ", money, "bid", 1),
            (" won ", count, "wins", 1),
            (" paid ", _pattern(campaign.price * hold), "paid", 1),
            (" click ", count, "clicks", 1),
            (" sale ", "0", "conversions", 1),
        ]
        width = max(map(len, segment_names))
        line = " " * width
        self._names = [name for _, _, name, _ in fields]
        places, factors, largest = [], [], []
        for index, (words, pattern, _, factor) in enumerate(fields):
            line += words
            columns = [len(line) + at for at, each in enumerate(pattern) if each == "0"]
            places += [(column, index, 10**power) for power, column in enumerate(columns[::-1])]
            line += pattern
            factors.append(factor * 10 ** len(pattern.partition(".")[2]))
            largest.append(10 ** len(columns) - 1)
        self._columns, self._fields, self._powers = np.array(places).T
        self._factors, self._largest = np.array(factors), np.array(largest)
        lines = [(name.ljust(width) + line[width:]).encode() for name in segment_names]
        self._templates = np.array([list(each) for each in lines], np.uint8)
        self.length = len(line)

    def characters(self, accounts: Array) -> Array:
        """Uint8 [N, length]."""
        values = np.array([accounts[name] for name in self._names]).T * self._factors
        whole = np.minimum(values + 0.5, self._largest).astype(np.int64)
        text = self._templates.take(accounts["segment"].astype(np.int64), axis=0)
        text[:, self._columns] = ord("0") + whole[:, self._fields] // self._powers % 10
        return text

    def lines(self, accounts: Array) -> tuple[str, ...]:
        return tuple(row.tobytes().decode() for row in self.characters(accounts))
