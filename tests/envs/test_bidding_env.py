import math
import warnings

import gymnasium as gym
import numpy as np
import pytest
import yaml
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3.common.env_checker import check_env as check_sb3_env

from rlsuite.core.errors import InputError
from rlsuite.envs.bidding.env import BeliefWrapper, BiddingEnv
from rlsuite.envs.bidding.market import BUILT_IN
from rlsuite.envs.bidding.vector import BiddingVectorEnv

ID = "rlsuite/Bidding-v0"
LOG = {"click": [0, 1, 1, 0, 1], "price": [5, 20, 8, 0, 10], "pctr": [0.1, 0.2, 0.3, 0.4, 0.5]}


@pytest.fixture
def rough_filter(monkeypatch):
    """Where the quality of the beliefs does not matter, their model is fitted to a short day."""
    monkeypatch.setattr("rlsuite.envs.bidding.belief._FIT_AUCTIONS", 1000)


def market(tmp_path, base="exchange", **changes):
    document = yaml.safe_load(BUILT_IN[base].read_text()) | changes
    (tmp_path / "market.yaml").write_text(yaml.safe_dump(document, sort_keys=False))
    return tmp_path / "market.yaml"


def started(copies, seed=0, **arguments):
    env = BiddingVectorEnv(copies, autoreset_mode="Disabled", **arguments)
    env.reset(seed=seed)
    return env


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        *({"market": name, "action": "bid"} for name in BUILT_IN),
        {"action": "multiplier", "hold": 7},
        {"observation": "belief"},
        {"observation": "pacing"},
        {"observation": "characters"},
        {"observation": "text"},
        {"log": LOG, "auctions": 5},
    ],
    ids=str,
)
def test_passes_the_checkers_without_warnings(rough_filter, arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(ID, **arguments).unwrapped)
        if arguments.get("observation") != "text":  # SB3 has no text space
            check_sb3_env(gym.make(ID, **arguments))


@settings(max_examples=40)
@given(
    st.sampled_from(list(BUILT_IN)),
    st.sampled_from(["levels", "bid", "multiplier"]),
    st.sampled_from(["profit", "clicks", "conversions", "expected_profit"]),
    st.floats(1, 30_000),
    st.integers(1, 9),
    st.integers(0, 10**6),
)
def test_budgets_hold_and_the_accounts_balance(name, action, reward, budget, hold, seed):
    arguments = {"action": action, "reward": reward, "budget": budget, "hold": hold}
    env = started(16, seed, market=name, auctions=200, **arguments)
    env.action_space.seed(seed)
    books, earned, seen = env.simulator.books, np.zeros(16), np.zeros((16, 3))
    while not env.simulator.over.all():
        observation, rewards, *_ = env.step(env.action_space.sample())
        earned += rewards
        seen += np.array([books.accounts[key] for key in ("paid", "clicks", "conversions")]).T
        assert observation in env.observation_space
        assert books.accounts["budget_left"].min() >= 0 <= books.rivals["budget_left"].min()
    episode_totals, terms = books.episode_totals, env.auction_source.traffic.terms[0]
    rivals_paid = (terms["rival_budget"] - books.rivals["budget_left"]).sum(axis=1)
    for left, right in [
        (episode_totals["cost"], budget - books.accounts["budget_left"]),
        (episode_totals["seller_revenue"], episode_totals["cost"] + rivals_paid),
        (
            episode_totals["profit"],
            episode_totals["conversions"] * terms["conversion_value"] - episode_totals["cost"],
        ),
        (earned, episode_totals[reward]),
        (seen.T, [episode_totals["cost"], episode_totals["clicks"], episode_totals["conversions"]]),
        (episode_totals["auctions"], 200),
    ]:
        np.testing.assert_allclose(left, right, atol=1e-6)
    assert not books.pending.any()


@pytest.mark.parametrize(
    ("auction", "slots"), [("first-price", [1]), ("second-price", [1]), ("gsp", [1, 0.5, 0.2])]
)
def test_payments_match_sorting_the_bids(tmp_path, auction, slots):
    path = market(tmp_path, auction=auction, slots=slots, reserve=30)
    simulator = started(1000, market=path).simulator
    rivals, bids = simulator.books.rivals.copy(), np.random.default_rng(0).uniform(0, 150, 1000)
    simulator.step(bids)
    everyone = np.column_stack([bids, rivals["bid"]])
    paid = np.column_stack(
        [
            simulator.episode_totals["cost"],
            rivals["budget_left"] - simulator.books.rivals["budget_left"],
        ]
    )
    for offers, payments in zip(everyone, paid, strict=True):
        order, expected = np.argsort(-offers, kind="stable"), np.zeros(len(offers))
        for share, winner, runner_up in zip(slots, order, order[1:], strict=False):
            price = offers[winner] if auction == "first-price" else max(offers[runner_up], 30)
            expected[winner] = share * price * (offers[winner] >= 30)
        np.testing.assert_allclose(payments, expected, atol=1e-9)
    assert 0.2 < (paid[:, 0] > 0).mean() < 0.8


@pytest.mark.parametrize("observation", ["numeric", "belief", "characters"])
@pytest.mark.parametrize("name", ["exchange", "volatile"])
def test_nothing_hidden_reaches_an_observation(rough_filter, name, observation):
    """Change all that is hidden, but not the outcome, and the observation must not change."""
    envs = [started(200, market=name, observation=observation, action="bid") for _ in range(2)]
    for _ in range(30):
        books = envs[1].simulator.books
        winning = envs[0].simulator.slot_prices()[:, 0] <= envs[0].interface.offer(0.0)
        books.rivals["bid"][~winning] *= 3
        books.rivals["budget_left"] = envs[0].simulator.books.rivals["budget_left"] + 1
        for key in ("log_pace", "markup"):
            books.rivals[key] = envs[0].simulator.books.rivals[key]
        books.hidden["click_rate"][~winning] = books.hidden["conversion_rate"][~winning] = 1
        seen = [env.step(np.zeros((200, 1)))[0] for env in envs]
        np.testing.assert_array_equal(*seen)
        books.rivals["bid"] = envs[0].simulator.books.rivals["bid"]
    assert 0 < winning.mean() < 1


def test_the_request_says_nothing_of_the_regime_and_predictions_are_calibrated():
    env, requests = started(2000), []
    for _ in range(100):
        requests.append((env.simulator.accounts["pctr"].copy(), env.simulator.books.hidden.copy()))
        env.reset()
    pctr, hidden = map(np.concatenate, zip(*requests, strict=True))
    by_regime = [pctr[hidden["regime"] == regime].mean() for regime in range(3)]
    np.testing.assert_allclose(by_regime, pctr.mean(), rtol=0.015)
    for fifth in np.array_split(np.argsort(pctr), 5):
        assert hidden["click_rate"][fifth].mean() == pytest.approx(pctr[fifth].mean(), rel=0.015)


def test_luck_averages_out_and_conversions_come_late(tmp_path):
    segments = {"only": {"click_rate": 0.1, "conversion_rate": 0.5, "price": 10}}
    path = market(tmp_path, segments=segments, conversion_delay=20, budget=1e9)
    simulator, arrivals = started(8000, market=path).simulator, []
    for step in range(200):
        simulator.step(np.full(8000, 1e4 if step == 0 else -1.0))
        arrivals.append(simulator.accounts["conversions"].sum())
    for name in ("clicks", "conversions"):
        expected = simulator.episode_totals[f"expected_{name}"].sum()
        assert abs(simulator.episode_totals[name].sum() - expected) < 4 * expected**0.5
    assert np.average(np.arange(200), weights=arrivals) == pytest.approx(19.5, abs=2.5)


def test_prices_follow_the_regime_and_the_clock(tmp_path):
    steady = {"count": 1, "budget": 1e12, "pacing": 0, "spread": 0}
    simulator = started(500, market=market(tmp_path, rivals=steady, reserve=0)).simulator
    prices, regimes = np.zeros((2, 1000, 500))
    for step in range(1000):
        prices[step], regimes[step] = (
            simulator.slot_prices()[:, 0],
            simulator.books.hidden["regime"],
        )
        simulator.step(np.full(500, -1.0))
    levels = np.array([np.log(prices[regimes == each]).mean() for each in range(3)])
    np.testing.assert_allclose(np.exp(levels - levels[1]), [0.6, 1, 1.6], rtol=0.03)
    assert np.log(prices[730:770]).mean() - np.log(prices[230:270]).mean() == pytest.approx(
        0.4, abs=0.08
    )
    assert (np.diff(regimes, axis=0) != 0).mean() == pytest.approx(1 / 200, rel=0.1)


@pytest.mark.parametrize(
    ("rivals", "bid", "low", "high"),
    [
        ({"budget": 5000, "pacing": 0.01, "reaction": 0}, -1, 0, 0.7),
        ({"budget": 1e9, "pacing": 0, "reaction": 0.01}, 1e4, 1.4, 1.6),
    ],
)
def test_rivals_pace_and_react(tmp_path, rivals, bid, low, high):
    def later_bids(rivals):
        simulator = started(300, market=market(tmp_path, rivals=rivals, budget=1e12)).simulator
        simulator.step(np.full(300, float(bid)), hold=300)
        return simulator.books.rivals["bid"].mean()

    assert low < later_bids(rivals) / later_bids({"budget": 1e9, "pacing": 0, "reaction": 0}) < high


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("observation", ["numeric", "belief", "text"])
def test_vector_env_equals_single_envs(rough_filter, mode, observation):
    shared = {"auctions": 9, "budget": 200, "observation": observation}
    native = gym.make_vec(ID, 3, autoreset_mode=mode, **shared)
    singles = gym.make_vec(ID, 3, "sync", {"autoreset_mode": mode}, **shared)
    same = np.testing.assert_equal if observation == "text" else np.testing.assert_allclose
    same(native.reset(seed=3)[0], singles.reset(seed=3)[0])
    for actions in np.random.default_rng(0).integers(24, size=(40, 3)):
        ours, theirs = native.step(actions), singles.step(actions)
        same(ours[0], theirs[0])
        np.testing.assert_equal(ours[1:4], theirs[1:4])
        np.testing.assert_array_equal(native.action_masks(), singles.call("action_masks"))
        if mode is AutoresetMode.DISABLED and ours[2].any():
            same(*(each.reset(options={"reset_mask": ours[2]})[0] for each in (native, singles)))


def test_staggered_copies_begin_at_different_times_on_an_even_pace():
    env = started(4, stagger=True, auctions=100, budget=1000)
    assert env.simulator.accounts["auctions_left"].tolist() == [100, 75, 50, 25]
    assert env.simulator.accounts["budget_left"].tolist() == [1000, 750, 500, 250]


def test_a_time_limit_truncates():
    env = gym.make_vec(ID, 2, max_episode_steps=3, hold=2)
    env.reset()
    assert [env.step([1, 1])[3][0] for _ in range(8)] == [False, False, True, False] * 2


def test_holding_equals_repeating_and_shaping_adds_a_constant():
    def total(steps, **arguments):
        env = started(4, action="multiplier", auctions=60, reward="expected_profit", **arguments)
        return sum(env.step(np.full((4, 1), 0.4))[1] for _ in range(steps))

    np.testing.assert_allclose(total(9, hold=7), total(60))
    np.testing.assert_allclose(total(60, shaping=(500, 0.4)), total(60) - 500)


def test_masks_cover_the_bids_that_the_budget_can_pay():
    env = BiddingEnv(budget=25, levels=5, action_range=(10, 80))
    env.reset()
    assert env.action_masks().tolist() == [True, True, True, False, False]
    assert not hasattr(BiddingEnv(action="bid"), "action_masks")


def test_a_log_is_replayed_in_order_by_the_published_rules():
    env = BiddingEnv(
        log=LOG, auctions=3, budget=12, action="bid", action_range=(1, 100), click_value=50
    )
    outcomes = []
    for _ in range(2):
        env.reset()
        while not (step := env.step(np.array([1.0])))[2]:
            pass
        outcomes.append(step[4])
    assert outcomes == [
        {"impressions": 1, "cost": 5, "clicks": 0, "conversions": 0, "profit": -5},
        {"impressions": 2, "cost": 10, "clicks": 1, "conversions": 0, "profit": 40},
    ]


def test_the_text_describes_the_account():
    env = BiddingEnv(
        log=LOG,
        budget=40,
        auctions=5,
        click_value=100,
        observation="text",
        levels=3,
        action_range=(7, 30),
    )
    env.reset()
    assert env.step(1)[0] == (
        "request ctr 020% worth 020 time 080% budget 088% bid 007 won 1 paid 005 click 0 sale 0"
    )


@pytest.mark.parametrize(
    ("name", "multiplier"),
    [("exchange", 0.35), ("exchange", 0.8), ("volatile", 0.35), ("search", 0.8)],
)
def test_beliefs_are_calibrated_and_informative(name, multiplier):
    arguments = {"action": "multiplier", "action_range": (multiplier / 2, multiplier * 2)}
    env = started(200, 5, market=name, observation="belief", **arguments)
    count, beliefs, truth = len(env.auction_source.market.regimes), [], []
    for actions in np.random.default_rng(0).uniform(-1, 1, (999, 200, 1)):
        beliefs.append(env.step(actions)[0][:, -count:])
        truth.append(np.eye(count)[env.simulator.books.hidden["regime"].astype(int)])
    beliefs, truth = np.ravel(beliefs), np.ravel(truth)
    bins = (beliefs * 9.999).astype(int)
    calibration_error = np.abs(np.bincount(bins, beliefs - truth)).sum() / len(bins)
    assert calibration_error < 0.04
    assert np.mean((beliefs - truth) ** 2) < 0.95 * np.mean((1 / count - truth) ** 2)


def test_the_belief_wrapper_equals_the_belief_observation():
    wrapped, direct = BeliefWrapper(gym.make(ID)), gym.make(ID, observation="belief")
    for env in (wrapped, direct):
        env.reset(seed=1)
    for _ in range(50):
        np.testing.assert_array_equal(wrapped.step(14)[0], seen := direct.step(14)[0])
    assert seen in wrapped.observation_space
    assert np.ptp(seen[-3:]) > 0.1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"market": "exchang"}, "Did you mean 'exchange'"),
        ({"budgett": 1}, "Did you mean 'budget'"),
        ({"budget": -1}, "budget: input should be greater than 0"),
        ({"market": "calm", "log": LOG}, "not both"),
        ({"click_value": 1}, "goes with a log"),
        ({"log": LOG, "reward": "conversions"}, "no conversions"),
        ({"log": LOG, "observation": "belief"}, "no regimes"),
        ({"observation": "belief", "hold": 2}, "hold must be 1"),
    ],
    ids=str,
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        BiddingEnv(**arguments)


def test_bad_markets_and_actions_are_refused(tmp_path):
    with pytest.raises(InputError, match="several slots need"):
        BiddingEnv(market=market(tmp_path, slots=[1, 0.5]))
    with pytest.raises(InputError, match=r"rivals: unknown key 'budgt'\. Did you mean 'budget'"):
        BiddingEnv(market=market(tmp_path, rivals={"budgt": 1}))
    for action, bad in [("levels", -1), ("levels", 24), ("bid", np.nan)]:
        with pytest.raises(ValueError, match="An action is"):
            started(1, action=action).step(np.array([bad]))


def actions_that_bid(prices, low, high, kind):
    """The inverse of the geometric spacing of actions, worked out in floats of this `kind`."""
    logs = np.log(np.asarray([low, high, *prices], kind))
    return (2 * (logs[2:] - logs[0]) / (logs[1] - logs[0]) - 1).astype(np.float32)[:, None]


def priced_log(prices):
    return {"click": np.zeros(len(prices)), "price": prices, "pctr": np.full(len(prices), 0.01)}


@pytest.mark.parametrize("unit", [1, 0.01, 1e-5, 1e6])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_a_logs_own_prices_win_every_auction_on_an_exact_budget(unit, kind):
    prices = np.random.default_rng(0).integers(1, 300, 1000) * unit
    ends, budget = (unit, 300 * unit), math.fsum(prices)
    arguments = {"action": "bid", "action_range": ends, "auctions": 1000, "budget": budget}
    actions = actions_that_bid(prices, *ends, kind)
    single = BiddingEnv(log=priced_log(prices), **arguments)
    single.reset()
    totals = [single.step(action) for action in actions][-1][4]
    assert totals["impressions"] == 1000
    assert budget * (1 - 1e-12) < totals["cost"] <= budget

    vector = started(2, log=priced_log(prices), **arguments)
    for meeting, short in zip(actions, actions_that_bid(prices * 0.9999, *ends, kind), strict=True):
        vector.step(np.array([meeting, short]))
    assert vector.simulator.episode_totals["impressions"].tolist() == [1000, (prices == unit).sum()]


def test_the_last_of_a_budget_can_be_spent_and_no_more():
    env = BiddingEnv(
        log=priced_log([0.1] * 4), auctions=4, budget=0.3, levels=4, action_range=(0.05, 0.2)
    )
    env.reset()
    assert 0.3 - 0.1 - 0.1 < 0.1
    for affordable in (True, True, True, False):
        assert env.action_masks()[2] == affordable
        totals = env.step(2)[4]
    assert (totals["impressions"], totals["cost"]) == (3, 0.3)


def test_a_bid_of_the_reserve_meets_it(tmp_path):
    for reserve in range(20, 30):
        path = market(tmp_path, reserve=reserve, rivals={"budget": 1})
        env = started(1, market=path, action="bid", action_range=(1, 100))
        env.step(actions_that_bid([reserve], 1, 100, np.float64))
        assert env.simulator.episode_totals["cost"][0] == pytest.approx(reserve)


def test_rewards_and_totals_keep_double_precision():
    prices = 1e7 + np.arange(1, 201) / 100
    arguments = {"reward": "profit", "click_value": 1, "action_range": (1, 2e7), "action": "bid"}
    env = started(1, log=priced_log(prices), auctions=200, budget=1e10, **arguments)
    rewards = [env.step(np.ones((1, 1), np.float32))[1][0] for _ in prices]
    np.testing.assert_allclose(rewards, -prices, atol=1e-5, rtol=0)
    assert env.simulator.episode_totals["cost"][0] == pytest.approx(math.fsum(prices), abs=1e-4)
