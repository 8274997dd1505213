"""Whether a training log and a test log could be the two parts of one log."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from rlsuite.envs.bidding import log_times
from rlsuite.envs.bidding.log_columns import CURRENCIES

_SYMBOLS = {
    "$": "usd cad aud nzd sgd hkd mxn brl",
    "dollar": "usd cad aud nzd sgd hkd",
    "€": "eur",
    "euro": "eur",
    "£": "gbp",
    "¥": "jpy cny",
    "rmb": "cny",
    "₹": "inr",
    "₩": "krw",
    "₽": "rub",
    "руб": "rub",
    "zł": "pln",
    "kč": "czk",
    "kr": "sek nok dkk",
}
_CURRENCY = rf"(?<![a-z])(?:dollar|euro|{CURRENCIES})(?=s?(?![a-z]))|[$€£¥₹₩₽]"
_RUN = 32
"""So many rows in a row, if they vary, are not alike in two logs by chance."""
_LEAST_DISTINCT = 20


@dataclass(frozen=True, eq=False)
class Log:
    """A log's auctions, and what else it says of itself."""

    auctions: pl.DataFrame
    objection: str | None
    """Why a replay would misread it."""
    price_unit: str
    """The price's heading, and the currency sign on the prices."""
    labels: dict[str, set[str]]
    spans: list[log_times.Span]


def _unit_words(log: Log) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", log.price_unit)  # as in costUSD
    return " ".join([words.lower(), *log.labels.get("currency", ())])


def _currencies(log: Log) -> set[str]:
    """The codes that its prices may be in. A code settles which dollar `$` is."""
    named = set(re.findall(_CURRENCY, _unit_words(log))) | log.labels.get("currency", set())
    codes = named - _SYMBOLS.keys()
    return codes or {code for symbol in named for code in _SYMBOLS[symbol].split()}


def _scale(log: Log) -> set[str]:
    return set(re.findall("micro|cent|cpm", _unit_words(log)))


def _run_hashes(auctions: pl.DataFrame) -> pl.Series:
    """For each row, a hash of the clicks and prices in the run that it ends. It is null where the
    prices hardly vary, as at a floor price."""
    hashes, length = auctions.select("click", "price").hash_rows(), 1
    while length < _RUN:
        hashes = hashes.hash(length) ^ hashes.shift(length)
        length *= 2
    price = pl.col("price")
    is_new = (price != price.shift(1)) & (price != price.shift(2))
    varies = is_new.cast(pl.Int32).fill_null(1).rolling_sum(_RUN) >= _RUN // 2
    return auctions.select(pl.when(varies).then(hashes)).to_series()


def _share_auctions(training: pl.DataFrame, test: pl.DataFrame) -> bool:
    """Single rows recur by chance, since prices and predictions repeat, so it takes many."""
    smaller, larger = sorted((training, test), key=len)
    if _run_hashes(larger).is_in(_run_hashes(smaller).drop_nulls().implode()).any():
        return True
    # The rows may also have been shuffled.
    shared = [name for name in test.columns if name in training.columns]
    few, many = (each.select(shared).hash_rows() for each in (smaller, larger))
    if len(few) == len(many) and few.sort().equals(many.sort()):
        return True
    few = few.unique()
    if len(few) < _LEAST_DISTINCT or many.filter(many.is_in(few.implode())).n_unique() < 0.9 * len(
        few
    ):
        return False
    # A fresh row is new about as often as a row is the only one of its kind (Good 1953).
    return many.is_unique().sum() > len(many) / 2


def mismatches(training: Log, test: Log) -> Iterator[str]:
    """A sentence for each reason why `test` is no fair test of a bidder fitted to `training`."""
    if _share_auctions(training.auctions, test.auctions):
        yield (
            "the two logs share auctions, so the test would be on rows that training saw. Remove "
            "them from the training log, or give one log alone, which is then split."
        )
    ours, theirs = _currencies(training), _currencies(test)
    if (ours and theirs and ours.isdisjoint(theirs)) or _scale(training) != _scale(test):
        yield (
            "the two logs give their prices in different currencies or units. Convert them to "
            "one, under the same heading."
        )
    named = training.labels.keys() & test.labels.keys()
    for kind in ("advertiser", "campaign" if "campaign" in named else "line item"):
        if kind in named and training.labels[kind].isdisjoint(test.labels[kind]):
            first, second = min(training.labels[kind]), min(test.labels[kind])
            yield (
                f"the {kind} is {first!r:.60} in one log and {second!r:.60} in the other, and "
                "campaigns share neither a budget nor a click's value. Use logs of one campaign, "
                "or if these are one, remove that column."
            )
    if name := log_times.begins_too_early(training.spans, test.spans):
        yield (
            f"the test begins before the training log ends, by {name!r}, so training would see "
            "the future. Train on the earlier auctions, and test on the later ones."
        )
