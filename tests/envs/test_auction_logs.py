import numpy as np
import polars as pl
import pytest

from rlsuite.core.errors import InputError
from rlsuite.envs.bidding.history import load_history
from rlsuite.envs.bidding.logs import Columns, read_log

CLEAN = {"click": [0, 1], "price": [70.0, 6.5], "pctr": [0.002, 0.5]}


def read(tmp_path, text, **columns):
    (tmp_path / "log.csv").write_bytes(text.encode())
    return read_log(tmp_path / "log.csv", Columns(**columns)).to_dict(as_series=False)


@pytest.mark.parametrize(
    "text",
    [
        "0 70 0.002\n1 6.5 0.5\n",
        "0\t70\t2e-3\r\n\r\n1\t6.5\t0.5",
        "\ufeff0,70,0.002\n1,6.5,0.5\n\n",
        "  0   70  0.002\n  1  6.5  0.5 \n",
        "0 70 0.002\r1 6.5 0.5\r",
        "click price pctr\n0 70 0.002\n1 6.5 0.5\n",
        "pCTR,id,Market Price,CLICK\n0.002,a,70,0\n,,,\n0.5,b,6.5,1\n",
        "\ufeffclick;price;pctr\r\n0;70;0,002\r\n1;6,5;0,5\r\n",
        'June\n\n"click","price","pctr"\n"false"," $70 ","0.2%"\n"TRUE","$6.50","50%"\n',
        "Price report, June\nclick, price, pctr\n0, 70, 0.002\n1, 6.5, 0.5\n",
    ],
)
def test_spellings_read_as_the_clean_log(tmp_path, text):
    assert read(tmp_path, text) == CLEAN


def test_thousands_are_read_where_they_are_unambiguous(tmp_path):
    assert read(tmp_path, "click;price\n0;1.517,25\n1;2,000.5")["price"] == [1517.25, 2000.5]


def test_parquet_and_mapped_columns(tmp_path):
    assert (
        read(tmp_path, "hit,paid,p\n0,70,.002\n1,6.5,.5", click="hit", price="Paid", pctr="p")
        == CLEAN
    )
    pl.DataFrame(CLEAN | {"click": [False, True]}).write_parquet(tmp_path / "log.parquet")
    assert read_log(tmp_path / "log.parquet", Columns()).to_dict(as_series=False) == CLEAN
    pl.DataFrame(CLEAN | {"price": [1, -2]}).write_parquet(tmp_path / "bad.parquet")
    with pytest.raises(InputError, match="row 2: the price"):
        read_log(tmp_path / "bad.parquet", Columns())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 70 0.002\n\n1 -6 0.5\n", "line 3: the price must be a number from 0 up, but is -6"),
        ("Title\nclick,price,pctr\n0,7,1.5\n", "line 3: the pctr must be a probability"),
        ("click,price,pctr\n0,7,nan\n", "line 2: the pctr"),
        ("click,price,pctr\n2,7,0.5\n", "line 2: the click must be 0 or 1"),
        ("click,price,pctr\n0,7,0.1\n1,free,0.5\n", "line 3: .* but is 'free'"),
        ("0 70 0.002\n1 6\n", "line 2: the pctr .* but is missing"),
        ("click,price,pctr\n0,7,0.1\n1,6,0,5\n", "line 3"),
        ("click,amount,pctr\n0,7,0.1\n", "line 1: the header has no price column"),
        ("click,price,cost\n0,7,1\n", "could be 'price' or 'cost'"),
        ("click;price\n0;1,234\n", "decimals or thousands"),
        ("click,price\n", "no auctions"),
        ("", "found neither"),
    ],
)
def test_bad_logs_name_the_row_and_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def requests(count, seed=0):
    random = np.random.default_rng(seed)
    device = random.choice(["phone", "desktop"], count)
    click = (random.random(count) < np.where(device == "phone", 0.2, 0.05)).astype(int)
    return {"click": click, "price": np.arange(count) + 1.0, "Device": device, "revenue": click}


def test_one_log_is_split_by_order():
    history = load_history(requests(100), None, None, Columns())
    parts = [history.part(name).price for name in ("train", "validation", "test")]
    assert [len(part) for part in parts] == [56, 14, 30]
    assert np.concatenate(parts).tolist() == list(range(1, 101))
    assert history.statistics.cost == sum(range(71))


def test_the_click_model_learns_from_training_rows_and_request_columns_only():
    log = requests(20_000)
    pctr = load_history(log, None, None, Columns()).test.pctr
    np.testing.assert_allclose(
        pctr, np.where(log["Device"][14_000:] == "phone", 0.2, 0.05), atol=0.012
    )
    log["click"][14_000:] = 1
    np.testing.assert_array_equal(load_history(log, None, None, Columns()).test.pctr, pctr)
    with pytest.raises(InputError, match="is an outcome"):
        load_history(log, None, None, Columns(features=("price",)))


def test_a_training_log_leaves_the_whole_log_for_the_test():
    history = load_history(requests(50), requests(5000, 1), None, Columns())
    assert (len(history.test.price), len(history.training.price)) == (50, 5000)
    assert len(set(history.test.pctr)) == 2


def test_the_raw_ipinyou_log(shared_data):
    history = load_history(shared_data / "bidding/raw-log-head.txt", None, None, Columns())
    assert history.whole.price[:2].tolist() == [51, 87]
    assert len(history.whole.price) == 99
    assert "usertag" in history.prediction
