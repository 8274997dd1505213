import json
import re
from unittest import mock

import numpy as np
import pytest
import transformers
from toy_envs import TINY_DIALOGUE, small_talk
from toy_models import plain_model
from typer.testing import CliRunner

from rlsuite.agents.dialogue import tiny
from rlsuite.apps.dialogue import app
from rlsuite.core.errors import InputError
from rlsuite.envs.dialogue import chats
from rlsuite.envs.dialogue.corpus import load_corpus
from rlsuite.envs.dialogue.env import DialogueEnv
from rlsuite.envs.dialogue.rewards import DEFAULT_REWARDS, REWARDS
from rlsuite.scenarios import runs
from rlsuite.scenarios.dialogue.conversations import commonest_phrase, distinct, ratio_interval
from rlsuite.training.config import merge
from rlsuite.training.deploy import playback

QUICK = {"steps": 60, "evaluation": {"times": 1, "episodes": 2, "final_episodes": 3}}


def test_distinct_counts_ngrams_in_equal_numbers_of_words():
    assert distinct(["a b a b", "a b a b"], 1, 8) == 2 / 8
    assert distinct(["a b a b", "a b a b"], 2, 6) == 2 / 6
    assert distinct(["a b c d e f"], 1, 3) == 1
    assert commonest_phrase(["a b c d e", "x b c d e", "y", "z"]) == ("b c d e", 0.5)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dialogue")
    dialogues = [[f"<i>{n}</i> {first}", *rest] for n, (first, *rest) in enumerate(small_talk(400))]
    (folder / "talk.jsonl").write_text("\n".join(map(json.dumps, dialogues)))
    own = {"conversations": 8, "max_reply_tokens": 10, "last_turns": 3, "learning_rate": 3e-4}
    settings = {
        "steps": 3000,
        "env_kwargs": {"corpus": folder / "talk.jsonl", "max_turns": 8},
        "evaluation": {"times": 2, "episodes": 8, "final_episodes": 30},
        "hyperparameters": own | {"supervised_share": 0.4, "backward_share": 0.2},
    }
    return folder / "run", runs.train(merge(TINY_DIALOGUE, settings), out=folder / "run").result


def test_self_play_lengthens_conversations(trained):
    before, after = trained[1]["before"], trained[1]["after"]
    assert after["turns_ci"][0] > before["turns_ci"][1]
    assert after["mean_return"] > before["mean_return"]
    assert after.keys() >= {"turns", "distinct_1", "distinct_2"}
    assert runs.evaluate(trained[0]).result["after"] == after


def test_reinforce_alone_learns_a_users_own_reward(tmp_path, monkeypatch, quick_runs):
    """The word is in a tenth of the first samples. A rarer one would be learned only by luck."""
    monkeypatch.setitem(REWARDS, "saw", lambda turns, reply: "saw" in reply)
    own = {"kl_penalty": 0, "information_share": 0, "backward_share": 0, "learning_rate": 3e-4}
    own |= {"conversations": 4, "replies": 8, "first_turns": 1, "last_turns": 1}
    own |= {"temperature": 1, "max_reply_tokens": 4}
    rewards = dict.fromkeys(DEFAULT_REWARDS, 0) | {"saw": 1}
    settings = {"steps": 1000, "hyperparameters": own}
    settings["env_kwargs"] = {"rewards": rewards, "normalize": False}
    result = runs.train(merge(TINY_DIALOGUE, QUICK, settings), out=tmp_path).result
    assert result["before"]["rewards"]["saw"] < 0.5
    assert result["after"]["rewards"] == {"saw": 1}


def test_the_private_page_has_the_first_openers_as_text(trained):
    page = (trained[0] / "private-conversations.html").read_text()
    with runs.load(trained[0]) as loaded:
        openers = loaded.yardstick.simulator.corpus.openers("test")[:6]
        assert len([*playback.frames(loaded, "ansi")]) > 1
    for opener in openers:
        assert page.count("A: " + opener.replace("<", "&lt;").replace(">", "&gt;")) >= 2
    assert "&lt;i&gt;" in page
    assert "<i>" not in page
    assert not (trained[0] / "inputs").exists()


def test_nothing_that_people_share_quotes_the_users_corpus(trained, tmp_path):
    run, result = trained
    compared = runs.compare([run], out=tmp_path)
    shared = [run / "report.html", run / "evaluation.json", run / "metrics.csv"]
    shared += [*run.glob("tensorboard/*"), *tmp_path.glob("*.*")]
    texts = {each.name: each.read_text(errors="replace") for each in shared}
    texts["--json"] = json.dumps([result, compared.result])
    quotation = re.compile(r"what about|we saw|tell me of|i dont know|\b(cats|owls|figs|oaks)\b")
    assert quotation.search((run / "private-conversations.html").read_text())
    assert [name for name, text in texts.items() if quotation.search(text)] == []
    assert result["after"]["commonest_phrase"] is None


def test_the_built_in_corpus_is_quoted_in_the_report(tmp_path, monkeypatch, one_layer):
    monkeypatch.setattr(chats, "load_corpus", lambda _: load_corpus(small_talk(60)))
    settings = merge(TINY_DIALOGUE, QUICK, {"env_kwargs": {"corpus": "chitchat"}})
    result = runs.train(settings, out=tmp_path).result
    assert load_corpus(small_talk(60)).openers("test")[0] in (tmp_path / "report.html").read_text()
    assert isinstance(result["after"]["commonest_phrase"], str)
    assert not list(tmp_path.glob("private*"))


def test_more_episodes_than_openers_are_refused(trained):
    with pytest.raises(InputError, match="the corpus has 40"):
        runs.evaluate(trained[0], episodes=41)


def test_a_run_with_too_few_openers_says_so(tmp_path, one_layer):
    outcome = runs.train(
        merge(TINY_DIALOGUE, QUICK, {"evaluation": {"final_episodes": 9}}), out=tmp_path
    )
    assert outcome.result["episodes"] == 6
    assert outcome.summary["Few openers"] == "the test part has 6, not 9"


def through_a_pipeline(folder, text):
    """The reply, and the settings that it was generated with, the pipeline's own included."""
    speak = transformers.pipeline("text-generation", str(folder), device="cpu")
    speak.model.generate = mock.Mock(wraps=speak.model.generate)
    [output] = speak([{"role": "user", "content": text}])
    passed = speak.model.generate.call_args.kwargs
    config = passed.get("generation_config", speak.model.generation_config)
    return output["generated_text"][-1]["content"].strip(), config.to_dict() | passed


def test_the_export_is_an_ordinary_folder_and_its_backward_model_scores(trained, tmp_path):
    with runs.load(trained[0]) as loaded:
        loaded.learner.export(tmp_path / "model")
        with pytest.raises(FileExistsError):
            loaded.learner.export(tmp_path / "model")
        [expected], _ = loaded.learner.predict(["cats need dogs!"], greedy=True)
        [score] = loaded.learner.scorers.backward([["cats need dogs!"]], ["we saw boats"])
    reply, decoding = through_a_pipeline(tmp_path / "model", "cats need dogs!")
    assert (reply, decoding["do_sample"]) == (expected, False)
    folders = {"scorer": tmp_path / "model", "backward": tmp_path / "model/backward"}
    env = DialogueEnv(
        corpus=small_talk(9), partner="self", rewards={"backward": 1}, normalize=False, **folders
    )
    env.reset(options={"opener": "cats need dogs!"})
    assert env.step("we saw boats")[1] == pytest.approx(score, abs=1e-4)


def test_the_export_of_a_run_that_samples_draws_as_it_does(tmp_path, one_layer, no_reports):
    own = {"evaluation": {"mode": "sampled"}, "hyperparameters": {"temperature": 1.3}}
    runs.train(merge(TINY_DIALOGUE, QUICK, own), out=tmp_path)
    _, decoding = through_a_pipeline(runs.export(tmp_path)[0], "cats need dogs!")
    expected = {"do_sample": True, "temperature": 1.3, "top_k": 0, "top_p": 1}
    assert {key: decoding[key] for key in expected} == expected


def test_chat_answers_and_shows_rewards_on_request(trained):
    typed = "cats need dogs!\n\n/rewards\n/new\ncats need dogs!\n/quit\nunheard\n"
    done = CliRunner().invoke(app, ["chat", str(trained[0])], typed, catch_exceptions=False)
    assert done.exit_code == 0
    first, rewards, again, rewards_again = done.stdout.splitlines()
    assert first.startswith("bot> ")
    assert (first, rewards) == (again, rewards_again)
    assert all(name in rewards for name in ("ease_of_answering", "coherence", "total"))


def test_a_model_folder_trains_its_top_with_a_partner_and_must_not_change(tmp_path, no_reports):
    def save(seed):
        plain_model("gpt2", len(tokenizer), seed).save_pretrained(tmp_path / "base")

    tokenizer = tiny.fit_tokenizer(small_talk(1)[0])
    tokenizer.chat_template = None
    tokenizer.save_pretrained(tmp_path / "base")
    save(0)
    own = {"model": tmp_path / "base", "layers": 1, "precision": "bfloat16"}
    changes = {"hyperparameters": own, "env_kwargs": {"partner": tmp_path / "base"}}
    result = runs.train(merge(TINY_DIALOGUE, QUICK, changes), out=tmp_path / "run").result
    assert result["path"] == "bfloat16"
    assert np.isfinite(result["mean_return"])
    assert result["model"] == "base"
    [exported] = runs.export(tmp_path / "run")
    assert [each for each in exported.iterdir() if bytes(tmp_path) in each.read_bytes()] == []
    with runs.load(tmp_path / "run") as loaded:
        assert all(".h.2." in name for name in loaded.learner.get_state()["weights"]["policy"])
    save(1)
    with pytest.raises(InputError, match="has changed since the run began"):
        runs.evaluate(tmp_path / "run")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"algo": "ppo"}, "cannot write text"),
        ({"env": "CartPole-v1", "algo": "dialogue", "env_kwargs": 0}, "only for rlsuite/Dialogue"),
        ({"env_kwargs": {"part": "test"}}, "env_kwargs.part: a run learns from the training part"),
        ({"env_kwargs": {"device": "cpu"}}, "use --device"),
        ({"train_env_kwargs": {"corpus": "chitchat"}}, "set env_kwargs.corpus instead"),
        ({"train_env_kwargs": {"max_episode_steps": 2}}, "use max_turns"),
        ({"hyperparameters": {"supervised_share": 0.9}}, "no steps for self-play"),
        ({"hyperparameters": {"supervised_learning_rate": 1e20}}, "diverged"),
    ],
)
def test_bad_settings(tmp_path, changes, message, one_layer):
    settings = {key: value for key, value in merge(TINY_DIALOGUE, QUICK, changes).items() if value}
    with pytest.raises(InputError, match=message):
        runs.train(settings, out=tmp_path)


def test_the_ratio_of_turns_has_an_interval_only_from_enough_conversations():
    before = np.tile([1.0, 2.0], 20)
    low, high = ratio_interval(np.tile([3.0, 5.0], 20), before)
    assert 2.5 < low < 8 / 3 < high < 3
    assert np.isnan(ratio_interval(np.array([3.0, 5.0]), before[:2])).all()
