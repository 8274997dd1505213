from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from rlsuite.agents.bidding import baselines, rules
from rlsuite.core.documents import dump_yaml
from rlsuite.core.errors import InputError
from rlsuite.envs.bidding import log_pairs, logs
from rlsuite.envs.bidding.env import BiddingEnv
from rlsuite.envs.bidding.log_signs import Signs
from rlsuite.scenarios import runs
from rlsuite.scenarios.bidding import comparison
from rlsuite.scenarios.bidding.bidder import Bidder
from rlsuite.scenarios.bidding.comparison import BidderComparison
from rlsuite.training.config import merge
from rlsuite.tuning.studies import tune

QUICK = {
    "env": "rlsuite/Bidding-v0",
    "evaluation": {"times": 2, "episodes": 8, "final_episodes": 40},
}
ALL = {"constant", "truthful", "mcpc", "linear", "pid", "dual", "ss_mdp", "rlb"}


@pytest.fixture(autouse=True)
def _quick_tuning(monkeypatch):
    monkeypatch.setattr(baselines, "TUNING_AUCTIONS", 20_000)


def a_log(rows=30_000, money=1.0):
    random = np.random.default_rng(0)
    pctr, price = 0.01 * random.lognormal(0, 0.6, rows), random.lognormal(3, 0.8, rows)
    return {"click": (random.random(rows) < pctr).astype(int), "price": money * price, "pctr": pctr}


def test_the_published_figures_on_ipinyou(shared_data):
    files = {"log": "2997.test.txt", "train_stats": "2997.info.json"}
    arguments = {key: shared_data / "bidding" / name for key, name in files.items()}
    result = BidderComparison(arguments | {"auctions": 1000, "budget": 1969}, 0, b0=10).hold(1, 0)[
        0
    ]
    for name, published in {
        "ss_mdp": (40_395, 80, 306_637, 155.9),
        "mcpc": (14_752, 48, 307_751, 54.0),
        "linear": (32_208, 71, 203_610, 140.9),
        "rlb": (39_680, 78, 304_375, 163.1),
    }.items():
        row = result["bidders"][name]
        assert (
            row["impressions"],
            row["clicks"],
            row["cost"],
            round(row["expected_clicks"], 1),
        ) == published
    assert round(result["hindsight_bound"], 1) == 170.3
    assert result["skipped"].keys() == {"constant", "pid", "dual"}


def test_baselines_rank_as_theory_says_and_ignore_the_unit_of_money():
    shares = []
    for money in (1, 0.001):
        result = BidderComparison({"log": a_log(money=money)}, 0).hold(1, 0)[0]
        shares.append({name: row["share_of_bound"] for name, row in result["bidders"].items()})
        assert shares[-1].keys() == ALL
    assert shares[0] == pytest.approx(shares[1], abs=0.02)
    share = shares[0]
    assert share["mcpc"] < share["constant"] < share["linear"] < 1
    assert all(0.95 < share[name] < 1 for name in ("pid", "dual"))
    assert share["ss_mdp"] + 0.1 < share["rlb"] < 1


def test_nothing_is_tuned_on_the_test_rows():
    log, changed = a_log(), a_log()
    changed["price"][21_000:] *= 5
    changed["pctr"][21_000:] /= 2
    np.testing.assert_equal(
        *(BidderComparison({"log": each}, 0).baselines.rules for each in (log, changed))
    )


def test_truthful_bidding_reaches_the_bound_without_a_budget_under_second_price():
    arguments = {"log": a_log(), "budget": 1e6, "reward": "expected_profit"}
    truthful = BidderComparison(arguments, 0).hold(1, 0)[0]["bidders"]["truthful"]
    assert truthful["share_of_bound"] == pytest.approx(1)


def test_a_bidder_learns_a_log_and_bids_the_same_from_plain_python(tmp_path):
    log, path = a_log(), tmp_path / "log.csv"
    pl.DataFrame(log).write_csv(path)
    settings = merge(QUICK, {"env_kwargs": {"log": path}, "steps": 600_000})
    result = runs.train(settings, out=tmp_path / "run").result
    agent = result["bidders"]["agent"]
    assert agent["share_of_bound"] > 0.96
    assert result["mean_return"] == pytest.approx(agent["expected_clicks"] / 9)
    assert "rivals would react" in Path(result["report"]).read_text()
    assert not (tmp_path / "run/inputs").exists()

    path.write_text("changed")
    with pytest.raises(InputError, match="changed since the run began"):
        runs.resume(tmp_path / "run")
    path.unlink()
    bidder, cost = Bidder(tmp_path / "run"), 0
    for price, pctr, click in zip(
        *(log[key][21_000:] for key in ("price", "pctr", "click")), strict=True
    ):
        if not bidder.auctions_left:
            bidder.start()
        won = bidder.bid(pctr) >= price
        bidder.record(won, price * won, click * won)
        cost += price * won
    assert cost == pytest.approx(agent["cost"])


@pytest.mark.parametrize("algo", ["ppo", "recurrent-ppo", "dqn", "ladder", "ddpg", "td3", "sac"])
def test_each_learner_trains_reports_and_loads_on_a_market(tmp_path, monkeypatch, algo):
    monkeypatch.setattr(baselines, "TUNING_AUCTIONS", 500)
    monkeypatch.setattr("rlsuite.envs.bidding.belief._FIT_AUCTIONS", 1000)
    settings = merge(
        QUICK, {"algo": algo, "steps": 256, "n_envs": 32, "env_kwargs": {"auctions": 50}}
    )
    result = runs.train(settings, out=tmp_path).result
    assert result["bidders"].keys() == ALL | {"agent"}
    assert "Belief against the true regime" in Path(result["report"]).read_text()

    bidder = Bidder(tmp_path)
    with runs.load(tmp_path) as run:
        env = BiddingEnv(**run.config.env_kwargs)
        (seen, _), memory, account = env.reset(seed=0), None, env.simulator.accounts[0]
        for _ in range(50):
            bid = bidder.bid(
                account["pctr"], env.auction_source.segment_names[int(account["segment"])]
            )
            masks = env.action_masks()[None] if run.learner.uses_masks else None
            action, memory = run.learner.predict(
                seen[None], greedy=True, masks=masks, memory=memory
            )
            seen = env.step(action[0])[0]
            assert bid == pytest.approx(account["bid"])
            bidder.record(*(account[key] for key in ("wins", "paid", "clicks", "conversions")))
    with pytest.raises(InputError, match="start"):
        bidder.bid(0.1, "news-mobile")


def test_threads_change_no_bidders_ledger(monkeypatch):
    auction_source, episode_totals = (
        comparison.BidderComparison({"auctions": 200}, 0).auction_source,
        [],
    )
    rule = rules.BiddingRule(rules.PID, 0.5, (1.0, 0.5, 0.1))
    monkeypatch.setattr(rules, "_WORTH_A_THREAD", 1)
    for threads in (1, 3):
        config = SimpleNamespace(NUMBA_NUM_THREADS=threads)
        monkeypatch.setattr(rules, "numba", SimpleNamespace(config=config))
        episode_totals.append(comparison.play_rule(rule, auction_source, 20, 0).episode_totals)
    np.testing.assert_equal(*episode_totals)
    assert episode_totals[0]["impressions"].all()


TINY = merge(QUICK, {"steps": 256, "n_envs": 32, "env_kwargs": {"auctions": 50}})


def saved_log(folder, **columns):
    pl.DataFrame(a_log(2000) | columns).write_csv(folder / "log.csv")
    return folder / "log.csv"


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"env_kwargs": {"market": ["a"]}}, "market"),
        ({"env_kwargs": {"market": {"auction": "gsp"}}}, "market"),
        ({"env_kwargs": {"log": ["a.csv"]}}, "log"),
        ({"env_kwargs": {"part": "train"}}, "env_kwargs.part"),
        ({"env_kwargs": {"stagger": False}}, "env_kwargs.stagger"),
        ({"env_kwargs": {"levels": 8}}, "env_kwargs.levels"),
        ({"env_kwargs": {"log": "a.csv", "jitter": 0}}, "env_kwargs.jitter"),
        ({"env_kwargs": {"log": "a.csv", "part": "all"}}, "env_kwargs.part"),
        ({"env_kwargs": {"log": "a.csv"}, "train_env_kwargs": {"part": "all"}}, "kwargs.part"),
        ({"train_env_kwargs": {"log": "a.csv"}}, "train_env_kwargs.log"),
        ({"train_env_kwargs": {"observation": "pacing"}}, "train_env_kwargs.observation"),
        ({"train_env_kwargs": {"budgett": 5}}, "budgett'."),
    ],
    ids=str,
)
def test_a_setting_that_cannot_be_honoured_is_named(tmp_path, settings, key):
    (tmp_path / "config.yaml").write_text(dump_yaml(merge(TINY, settings)))
    with pytest.raises(InputError, match=f"{key}[: ]"):
        runs.train({}, config=tmp_path / "config.yaml", out=tmp_path / "run")


def test_the_number_of_episodes_and_the_mode_are_honoured_on_a_log(tmp_path, no_reports):
    evaluation = {"final_episodes": 3, "mode": "sampled"}
    settings = merge(TINY, {"env_kwargs": {"log": saved_log(tmp_path)}, "evaluation": evaluation})
    result = runs.train(settings, out=tmp_path / "run").result
    assert (result["episodes"], result["auctions"]) == (3, 150)
    again = runs.evaluate(tmp_path / "run", episodes=5).result
    assert (again["episodes"], again["auctions"]) == (5, 250)

    bidder, first_bids = Bidder(tmp_path / "run"), set()
    for _ in range(5):
        bidder.start()
        first_bids.add(bidder.bid(0.001))
    assert len(first_bids) == 5


def test_a_stored_run_opens_though_a_new_one_would_refuse_its_log(
    tmp_path, monkeypatch, no_reports, warm_workers
):
    log = saved_log(tmp_path, campaign=np.arange(2000) % 2)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(Signs, "found", lambda *_: iter(()))
        trained = runs.train(merge(TINY, {"env_kwargs": {"log": log}}), out=tmp_path / "run").result
    log.touch()  # so that it is read again
    assert runs.evaluate(tmp_path / "run").result["mean_return"] == trained["mean_return"]
    with pytest.raises(InputError, match="several campaigns"):
        runs.train({}, config=tmp_path / "run/config.yaml", out=tmp_path / "new")
    with pytest.raises(InputError, match="several campaigns"):
        tune(tmp_path / "run/config.yaml", out=tmp_path / "study", trials=2)
    with pytest.raises(InputError, match="several campaigns"):
        BiddingEnv(log=log, scale=(20, 0.01), click_value=100, budget=50, auctions=50)


def test_a_stored_run_that_was_tested_on_its_training_rows_opens(
    tmp_path, monkeypatch, caplog, no_reports
):
    log = saved_log(tmp_path)
    settings = merge(TINY, {"env_kwargs": {"log": log, "train_log": log}})
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(log_pairs, "mismatches", lambda *_: iter(()))
        trained = runs.train(settings, out=tmp_path / "run").result
    logs._first_mismatch.cache_clear()
    assert runs.evaluate(tmp_path / "run").result["mean_return"] == trained["mean_return"]
    assert "share auctions" in caplog.text
    with pytest.raises(InputError, match="share auctions"):
        runs.train({}, config=tmp_path / "run/config.yaml", out=tmp_path / "new")


def test_a_wrapped_bidder_on_a_log_is_chosen_and_tested_on_different_rows(tmp_path, quick_runs):
    def outcome(name, last_clicks):
        rows = [f"{index % 2},{10 + index % 7},0.{1 + index % 5}" for index in range(400)]
        rows[-40:] = [f"{last_clicks},10,0.{1 + 4 * last_clicks}"] * 40
        (log := tmp_path / f"{name}.csv").write_text("\n".join(["click,price,pctr", *rows]))
        settings = {"env": "rlsuite/Bidding-v0", "frame_stack": 2, "steps": 64, "n_envs": 2}
        settings["env_kwargs"] = {"log": str(log), "auctions": 20, "budget": 200}
        settings["hyperparameters"] = {"n_steps": 16, "batch_size": 32}
        result = runs.train(settings, out=tmp_path / name).result
        with runs.load(tmp_path / name, checkpoint="latest") as run:
            return (
                result,
                [point.value for point in run.curve],
                run.yardstick.final_episodes(run.learner, True),
            )

    (dull, curve, episodes), (lucky, same_curve, _) = outcome("dull", 0), outcome("lucky", 1)
    assert curve == same_curve
    assert lucky["mean_return"] > dull["mean_return"]
    assert lucky["episodes"] == episodes < 10
