import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from toy_envs import small_talk
from toy_models import plain_model

import rlsuite.envs  # noqa: F401
from rlsuite.agents.dialogue import tiny
from rlsuite.core.errors import InputError
from rlsuite.envs.dialogue import rewards, words
from rlsuite.envs.dialogue.candidates import CandidateReplies
from rlsuite.envs.dialogue.spaces import UnicodeText
from rlsuite.networks.language.chat_model import ChatModel

ID = "rlsuite/Dialogue-v0"
WORDS_ONLY = {
    "corpus": small_talk(60),
    "partner": lambda turns: f"point {len(turns)}",
    "rewards": {"novelty": 0.5, "continuation": 1},
}


def make(**changes):
    return gym.make(ID, **WORDS_ONLY | changes)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path, tokenizer = tmp_path_factory.mktemp("model"), tiny.fit_tokenizer(small_talk(1)[0])
    ChatModel(plain_model(vocabulary=len(tokenizer)), tokenizer).save(path)
    return path


def test_gymnasiums_checks_pass(folder):
    check_env(make(render_mode="ansi").unwrapped)
    check_env(make(partner=folder, scorer=folder, rewards=rewards.DEFAULT_REWARDS).unwrapped)


@given(st.text(st.characters(), max_size=30))
def test_any_unicode_is_in_the_spaces(text):
    space = UnicodeText(30)
    assert text in space
    assert gym.spaces.unflatten(space, gym.spaces.flatten(space, text)) == text
    env = make(partner="self")
    env.reset(seed=0)
    observation = env.step(text)[0]
    assert observation in env.observation_space
    assert observation.count("\n") == 1


@pytest.mark.parametrize(
    ("text", "dull"),
    [
        *(
            (each, True)
            for each in ["", "?!", "I DON’T know...", "Haha yeah, me too", "Oh, I see."]
        ),
        *(
            (each, False)
            for each in ["I don't know Paris", "No cats", "I know him", "你好", "Noted"]
        ),
    ],
)
def test_dull_replies(text, dull):
    assert words.is_dull(text) == dull


@pytest.mark.parametrize("period", [1, 2, 3, 7])
def test_a_cycle_of_any_length_ends_the_episode(period):
    env = make(partner="self")
    env.reset(seed=0)
    for turn in range(period):
        assert not env.step(f"this is number {turn}")[2]
    *_, terminated, truncated, info = env.step("This is NUMBER 0!")
    assert (terminated, truncated, info["ending"]) == (True, False, "repeat")
    with pytest.raises(gym.error.ResetNeeded):
        env.step("more")


def test_a_repeat_needs_over_four_fifths_of_the_words():
    assert words.ending(["a b c d e"], "a b c d x") is None
    assert words.ending(["a b c d e f"], "a b c d e x") == "repeat"


def test_the_partner_answers_and_can_end_it_and_the_cap_truncates():
    env = make(max_turns=4)
    assert env.reset(options={"opener": "Hello"})[0] == "Hello"
    assert env.step("good day")[0] == "Hello\ngood day\npoint 2"
    assert env.step("fine weather")[2:4] == (False, True)
    env = make(partner=lambda turns: "ok")
    env.reset(seed=0)
    assert env.step("good day")[4]["ending"] == "dull"


def test_terms_are_reported_weighted_and_normalised_by_human_replies(monkeypatch):
    monkeypatch.setitem(rewards.REWARDS, "length", lambda turns, reply: len(reply))
    terms = {"length": 0.5, "asks": (lambda turns, reply: "?" in reply, 2), "novelty": 0}
    env = make(rewards=terms, normalize=False)
    env.reset(seed=0)
    _, reward, _, _, info = env.step("why not?")
    assert (reward, info["rewards"]) == (6, {"length": 8, "asks": 1})
    simulator = make(rewards=terms, corpus=small_talk(20)).unwrapped.simulator
    human = [len(each.reply) for each in simulator.corpus.reply_pairs("train")]
    found = simulator.reward_model.terms([["hi"]] * 2, ["a" * 15, "a" * 900])["length"]
    np.testing.assert_allclose(found, [(15 - np.mean(human)) / np.std(human), 1])


@pytest.mark.parametrize(
    ("changes", "action", "message"),
    [
        ({"rewards": {"coherance": 1}}, "", "Did you mean 'coherence'"),
        ({"rewards": {"novelty": "high"}}, "", "expected a weight"),
        ({"rewards": {"own": lambda *_: np.nan}}, "", "own gave a value that is not"),
        ({"partner": lambda _: None}, "hello", "partner's reply must be text"),
        ({}, "a" * 2001, "limit of 2,000"),
        ({"corpus": "missing.txt"}, "", "missing.txt: No such file"),
    ],
)
def test_bad_input(changes, action, message):
    def play():
        env = make(**changes).unwrapped
        env.reset(seed=0)
        env.step(action)

    with pytest.raises(InputError, match=message):
        play()


@pytest.mark.parametrize("mode", gym.vector.AutoresetMode)
def test_the_batched_form_equals_single_envs(folder, mode):
    options = WORDS_ONLY | {"max_turns": 5}
    if mode is mode.NEXT_STEP:  # where the models' batch lacks the copies that wait
        options |= {"scorer": folder, "rewards": rewards.DEFAULT_REWARDS}
    ours = gym.make_vec(ID, 3, autoreset_mode=mode, **options)
    singles = gym.make_vec(ID, 3, "sync", vector_kwargs={"autoreset_mode": mode}, **options)
    assert ours.reset(seed=4)[0] == singles.reset(seed=4)[0]
    random = np.random.default_rng(0)
    for _ in range(12):
        actions = tuple(
            random.choice(["ok", "cats purr", "dogs bark", "sun is up", "hi"], 3).tolist()
        )
        found, expected = ours.step(actions), singles.step(actions)
        assert found[0] == expected[0]
        np.testing.assert_allclose(found[1:4], expected[1:4], atol=1e-3)
        np.testing.assert_equal(found[4].get("_final_obs"), expected[4].get("_final_obs"))
        if mode is mode.DISABLED and (done := found[2] | found[3]).any():
            assert (
                len({each.reset(options={"reset_mask": done})[0] for each in (ours, singles)}) == 1
            )


def test_without_models_it_loads_no_torch():
    code = """
import sys, gymnasium
env = gymnasium.make("rlsuite.envs:rlsuite/Dialogue-v0", partner="self", rewards={"novelty": 1},
                     corpus=[["a", "b"], ["c", "d"], ["e", "f"]])
env.reset(); env.step("hello there")
print({"torch", "transformers"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_model_can_propose_the_candidates(folder):
    env = CandidateReplies(make(), 3, folder)
    observation, info = env.reset(seed=0)
    assert observation in env.observation_space
    assert len(set(info["candidates"])) == 3
    env.step(2)
    assert env.unwrapped.chat.turns[1] == info["candidates"][2]


def test_stock_ppo_on_candidates_beats_a_random_choice():
    env = Monitor(CandidateReplies(make(), 4))
    model = stable_baselines3.PPO(
        "MlpPolicy", env, 1e-2, n_steps=256, batch_size=256, gamma=0.5, seed=0, device="cpu"
    )
    at_random = evaluate_policy(model, env, 60, deterministic=False)[0]
    assert evaluate_policy(model.learn(1280), env, 40)[0] > 2 * at_random > 0
