"""A training log and a test log must be able to be the two parts of one log."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from rlsuite.core.errors import InputError
from rlsuite.envs.bidding.history import load_history
from rlsuite.envs.bidding.logs import Columns

RANDOM = np.random.default_rng(0)
ROWS = pl.DataFrame(
    {
        "click": RANDOM.binomial(1, 0.05, 1000),
        "price": RANDOM.integers(1, 300, 1000),
        "pctr": RANDOM.uniform(0.01, 0.09, 1000).round(4),
    }
)
EARLY, LATE = ROWS.head(500), ROWS.tail(500)
TIMES = pl.Series([datetime(2026, 2, 2, 9) + timedelta(minutes=minute) for minute in range(1000)])


@pytest.fixture
def load(tmp_path):
    def load(training, test):
        paths = [tmp_path / f"{len(list(tmp_path.iterdir()))}-{name}.csv" for name in "ab"]
        test.write_csv(paths[0])
        training.write_csv(paths[1])
        history = load_history(*paths, None, Columns())
        return len(history.training.price), len(history.test.price)

    return load


@pytest.mark.parametrize(
    ("training", "test"),
    [
        (ROWS, ROWS),
        (ROWS.head(5), ROWS.head(5)),
        (ROWS, ROWS.slice(300, 25)),
        (LATE, ROWS),
        (ROWS.head(550), LATE),
        (ROWS.with_columns(pl.col("pctr") / 2), LATE),
        (ROWS, ROWS.sample(200, shuffle=True, seed=0)),
        (ROWS.with_columns(price=1, pctr=0.1), ROWS.reverse().with_columns(price=1, pctr=0.1)),
    ],
)
def test_a_test_on_rows_that_training_has_is_refused(load, training, test):
    with pytest.raises(InputError, match=r"a\.csv, with the training log .*b\.csv: .* share"):
        load(training, test)


@pytest.mark.parametrize("prices", [[5], [5, 6], [5] * 200 + [6, 7, 8], range(1, 300)], ids=len)
def test_rows_that_are_alike_by_chance_are_not_shared(load, prices):
    random = np.random.default_rng(1)
    rows = pl.DataFrame(
        {"click": random.binomial(1, 0.01, 50_000), "price": random.choice(prices, 50_000)}
    ).with_columns(pctr=0.01)
    assert load(rows.head(40_000), rows.tail(10_000)) == (40_000, 10_000)


def priced(rows, spelling):
    """`spelling` is a heading, a sign for each price, or a code for a column of its own."""
    if len(spelling) == 1:
        return rows.with_columns(price=spelling + pl.col("price").cast(pl.String))
    if len(spelling) == 3:
        return rows.with_columns(currency=pl.lit(spelling))
    return rows.rename({"price": spelling})


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Cost (USD)", "Cost (JPY)"),
        ("costUSD", "cost_cad"),
        ("$", "€"),
        ("THB", "VND"),
        ("Cost (£)", "EUR"),
        ("cost_micros", "cost"),
    ],
)
def test_prices_in_two_units_are_refused(load, first, second):
    with pytest.raises(InputError, match="different currencies or units"):
        load(priced(EARLY, first), priced(LATE, second))


@pytest.mark.parametrize("spelling", ["$", "usd", "price", "Cost in dollars"])
def test_one_currency_may_be_spelt_in_two_ways(load, spelling):
    assert load(priced(EARLY, "Cost (USD)"), priced(LATE, spelling)) == (500, 500)


@pytest.mark.parametrize("name", ["campaign", "Advertiser ID", "line_item"])
def test_two_campaigns_are_refused(load, name):
    def labelled(rows, label):
        return rows.with_columns(pl.lit(label).alias(name))

    assert load(labelled(EARLY, "Sale"), labelled(LATE, "sale")) == (500, 500)
    with pytest.raises(InputError, match="'a' in one log and 'b' in the other"):
        load(labelled(EARLY, "A"), labelled(LATE, "B"))


ISO = {"timestamp": TIMES}
SPELLINGS = [
    {"ts": TIMES.dt.epoch("s")},
    {"time": TIMES.dt.strftime("%m/%d/%Y %I:%M %p")},
    {"time": TIMES.dt.strftime("%Y%m%d%H%M%S000")},
    {"date": TIMES.dt.date(), "time": TIMES.dt.strftime("%H:%M")},
    {"date": TIMES.dt.strftime("%Y%m%d"), "hour": TIMES.dt.hour()},
]


@pytest.mark.parametrize(
    ("first", "second"),
    [(ISO, ISO), (ISO, SPELLINGS[0]), (SPELLINGS[1], ISO), *((each, each) for each in SPELLINGS)],
)
def test_training_must_end_before_the_test_begins(load, first, second):
    training, test = ROWS.with_columns(**first), ROWS.with_columns(**second)
    assert load(training.head(100), test.slice(100, 100)) == (100, 100)
    assert load(training.head(900), test.tail(100)) == (900, 100)
    with pytest.raises(InputError, match="see the future"):
        load(training.tail(500), test.head(500))
    with pytest.raises(InputError, match="see the future"):
        load(training.gather_every(2), test.gather_every(2, offset=1))


def test_the_two_ipinyou_files_go_together(shared_data):
    paths = [shared_data / f"bidding/2997.{name}.txt" for name in ("test", "train")]
    history = load_history(*paths, None, Columns())
    assert (len(history.training.price), len(history.test.price)) == (100_000, 156_063)
