"""A replay is right only for one campaign's won, second-price auctions, in time order."""

from datetime import datetime, timedelta

import polars as pl
import pytest

from rlsuite.core.errors import InputError
from rlsuite.envs.bidding.logs import Columns, read_log

LOG = {"click": [0, 1, 0, 0], "price": [5, 20, 8, 11], "pctr": [0.1, 0.2, 0.3, 0.4]}
TIMES = [
    datetime(2023, 12, 31, 9, 58),
    datetime(2023, 12, 31, 13, 5),
    datetime(2024, 1, 2, 10, 0),
    datetime(2024, 2, 1, 1, 30),
]


@pytest.fixture(params=["csv", "parquet"])
def read(request, tmp_path):
    def read(**columns):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.{request.param}"
        getattr(pl.DataFrame(LOG | columns), f"write_{request.param}")(path)
        return read_log(path, Columns())

    return read


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"won": [1, 1, 0, 1]}, "'won' shows a lost auction"),
        ({"Is Won": [True, True, False, True]}, "lost auction"),
        ({"win": ["Y", "Y", None, "Y"]}, "lost auction"),
        ({"outcome": ["WON", "WON", "LOST", "WON"]}, "lost auction"),
        ({"status": ["win", "win", "outbid", "win"]}, "lost auction"),
        ({"loss_reason": [0, 0, 102, 0]}, "lost auction"),
        ({"impressions": [1, 1, 0, 1]}, "lost auction"),
        ({"won": [1, 1, 0, 1], "price": [5, 20, None, 11]}, "lost auction"),
        ({"bid": [30] * 4, "price": [5, 20, None, 11]}, "bid with no price"),
        ({"bid": [30] * 4, "price": [5, 20, 0, 11]}, "bid with no price"),
        ({"Bid price (USD)": ["$30", "$30", "$7.50", "$30"]}, "below the price"),
        ({"impressions": [1, 1, 40, 1]}, "several auctions in one row"),
        ({"auction_type": [2, 2, 1, 2]}, "first price"),
        ({"Auction": ["second", "second", "FIRST_PRICE", "second"]}, "first price"),
        ({"campaign_id": [7, 7, 8, 7]}, "2 values, so the log mixes several campaigns"),
        ({"Kampagne": [7, 7, 8, 7]}, "several campaigns"),
        ({"Kampagnen-ID": [7, 7, 8, 7]}, "several campaigns"),
        ({"Nombre de la campaña": [7, 7, 8, 7]}, "several campaigns"),
        ({"Währung": ["USD", "USD", "EUR", "USD"]}, "several currencies"),
        ({"Gewonnen": ["WAHR", "WAHR", "FALSCH", "WAHR"]}, "lost auction"),
        ({"Datum": ["1.2.24"] * 4, "Uhrzeit": ["9:00", "10:00", "9:30", "11:00"]}, "oldest first"),
        ({"date": ["1 Jan 2024", "2 Feb 2024", "3 Mär 2024", "4 Apr 2024"]}, "cannot be read"),
        ({"Advertiser": ["a", "a", "b", "c"]}, "3 values"),
        ({"Line Item ID": [1, 1, 2, 2]}, "several campaigns"),
        ({"currency": ["USD", "USD", "EUR", "USD"]}, "several currencies"),
        ({"date": ["2024-01-01"] * 4, "hour": [1, 5, 3, 6]}, "oldest first"),
        ({"Date": ["1/2/24"] * 4, "Time": ["9:00", "10:00", "9:30", "11:00"]}, "oldest first"),
        ({"time": ["09:00:00", "10:00:00", "09:30:00", "11:00:00"]}, "oldest first"),
        ({"ts": [1, 3, 2, 4], "report_time": [TIMES[0]] * 4}, "oldest first"),
    ],
    ids=str,
)
def test_the_first_row_that_shows_a_sign_is_named(read, columns, message):
    with pytest.raises(InputError, match=f"(csv, line 4|parquet, row 3): .*{message}"):
        read(**columns)


@pytest.mark.parametrize("unit", [1, 1000, 0.001])
def test_paying_the_bid_throughout_is_a_first_price(read, unit):
    with pytest.raises(InputError, match="first price"):
        read(bid=[unit * price for price in LOG["price"]])


@pytest.mark.parametrize(
    "columns",
    [
        {"won": [1] * 4, "outcome": ["won"] * 4, "auction_type": [2] * 4, "impressions": [1] * 4},
        {"bid": [30, 20, 30, 30], "bid_id": [1, 2, 3, 4], "floor": [5, 20, 8, 11]},
        {"bid": [0.03] * 4},
        {"won": [1] * 4, "bid": [30] * 4, "price": [5, 20, 0, 11]},
        {"campaign": ["Sale", "sale ", None, "Sale"], "line_item": [1, 2, 3, 4]},
        {"hour": [5, 3, 23, 0], "weekday": [6, 0, 1, 0], "day": [6, 0, 1, 0]},
        {"timestamp": TIMES, "click_time": TIMES[::-1], "bid_time_ms": [9, 3, 8, 2]},
        {"timestamp": TIMES, "date": ["le 1er mars"] * 4},
        {"bid_time": ["12 ms", "7 ms", "30 ms", "9 ms"], "data": ["a1", "b2", "c3", "d4"]},
        {"time": ["23:58:00", "23:59:00", "00:01:00", "00:02:00"]},
        {"date": [20240101, 20240101, 20240102, 20240102], "time": [900, 2300, 100, 200]},
        {
            "time": [
                f"2024-10-27T02:{each}:00"
                for each in ("10:00+02", "50:00+02", "05:00+01", "30:00+01")
            ]
        },
    ],
    ids=str,
)
def test_a_sound_log_is_not_refused(read, columns):
    assert len(read(**columns)) == 4


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        ("timestamp", lambda time: time),
        ("ts", lambda time: (time - datetime(1970, 1, 1)).total_seconds()),
        ("event_time_ms", lambda time: (time - datetime(1970, 1, 1)) // timedelta(milliseconds=1)),
        ("Date", lambda time: (time - datetime(1899, 12, 30)) / timedelta(days=1)),
        ("timestamp", lambda time: f"{time:%Y%m%d%H%M%S}000"),
        ("hour", lambda time: f"{time:%y%m%d%H}"),
        ("created_at", lambda time: f"{time:%Y-%m-%dT%H:%M:%S}.250Z"),
        ("created_at", lambda time: f"{time:%Y%m%dT%H%M%S}Z"),
        ("bid_time", lambda time: f"{time:%Y-%m-%d %H:%M:%S} UTC"),
        ("datetime", lambda time: f"{time:%Y-%m-%d %H:%M:%S},123"),
        ("Time (UTC)", lambda time: f"{time:%Y/%m/%d %H:%M}"),
        ("datetime", lambda time: f"{time:%Y-%m-%dT%H:%M}-05:00"),
        ("Date/Time", lambda time: f"{time:%d.%m.%Y %H:%M}"),
        ("Date", lambda time: f"{time.month}/{time.day}/{time:%y %I:%M %p}"),
        ("time", lambda time: f"{time:%d/%b/%Y:%H:%M:%S} +0100"),
        ("time", lambda time: f"{time:%a, %d %b %Y %H:%M:%S} GMT"),
        ("time", lambda time: f"{time:%B} {time.day}, {time:%Y %I:%M:%S %p}"),
        ("day", lambda time: f"{time:%d-%b-%y}"),
        ("date", lambda time: time.date()),
        ("time", lambda time: f"{time:%a %b %d %Y %H:%M:%S} GMT+0100 (CET)"),
        ("time", lambda time: f"{time:%d.%m.%Y %H.%M.%S}"),
        ("Date et heure", lambda time: f"{time:%d/%m/%Y %Hh%M}"),
        ("time", lambda time: f"{time:%Y年%m月%d日 %H時%M分}"),
        ("time", lambda time: f"{time:%Y-%m-%d %H}"),
        ("time", lambda time: f"{time:%Y-%m-%d %H:%M:%S}:125"),
        ("date", lambda time: f"{time:%G-W%V-%u}"),
    ],
)
def test_times_in_any_usual_spelling_must_be_in_order(read, name, spelling):
    times = [spelling(time) for time in TIMES]
    assert len(read(**{name: times})) == 4
    with pytest.raises(InputError, match=r"(line 5|row 4): .* oldest first"):
        read(**{name: [times[0], times[1], times[3], times[2]]})


@pytest.mark.parametrize("time", ["le {}er mars", "{} mars 2024", "{}.13.13.2024"])
def test_times_that_cannot_be_read_are_refused_with_the_way_on(read, time):
    with pytest.raises(InputError, match=r"(line 2|row 1): .*'Datum' cannot be read.*remove that"):
        read(Datum=[time.format(day) for day in range(1, 5)])
