"""Packed, shared and remembered computation gives what transformers gives, one row at a time."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from toy_models import ARCHITECTURES, UNPACKED, network, plain_log_probability, plain_model

from rlsuite.agents.dialogue import tiny
from rlsuite.agents.dialogue.estimator import likelihood_delta
from rlsuite.core.errors import InputError
from rlsuite.envs.dialogue.chats import DEFAULT_MODEL
from rlsuite.envs.dialogue.scorers import Scorers
from rlsuite.envs.dialogue.words import DULL_REPLIES
from rlsuite.networks.language import likelihood, sampling
from rlsuite.networks.language.chat_model import ChatModel, load_pretrained
from rlsuite.networks.language.likelihood import Example, log_probabilities, send_back
from rlsuite.networks.language.sampling import Decoding, generate
from rlsuite.networks.language.template import Template
from rlsuite.networks.language.tree import PrefixTree

PROMPTS = [(3, 4, 5), (3, 4, 5, 6, 0, 7, 8, 9, 1), (9,), (3, 4, 2, 2), (3, 4, 5)]
STOPS = {0, 1, 2}


def draws(*shape):
    return np.random.default_rng(0).random(shape)


def add_gradient(ours, batch, weights, temperature=1.0):
    """Of −Σ weight · log P(reply), which it returns unweighted."""
    found = np.zeros(len(batch))

    def delta(places, logits):
        error, loss = likelihood_delta(logits / temperature, torch.tensor(places.tokens))
        np.subtract.at(found, places.examples, loss.numpy())
        return error * torch.tensor(weights[places.examples, None]).float() / temperature

    send_back(ours, batch, delta)
    return found


def examples(count=40):
    random = np.random.default_rng(1)
    replies = (tuple(random.integers(4, size=random.integers(1, 7)).tolist()) for _ in range(count))
    return [Example(PROMPTS[index % 5], reply) for index, reply in enumerate(replies)]


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=50).map(tuple), min_size=1))
def test_each_node_reads_exactly_its_own_prefix(sequences):
    tree = PrefixTree(sequences)
    keys, visible = tree.blocks()
    size = visible.shape[1]
    for sequence, path in zip(sequences, tree.paths, strict=True):
        assert tuple(tree.tokens[path]) == sequence
        for depth, node in enumerate(path):
            read = keys[node // size][visible[node // size, node % size]]
            assert read.tolist() == path[: depth + 1].tolist()
    prefixes = {each[:end] for each in sequences for end in range(1, len(each) + 1)}
    assert len(np.unique(np.concatenate(tree.paths))) == len(prefixes)


@pytest.mark.parametrize("layers", [None, 1])
@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_log_probabilities_and_gradients_are_autograds(kind, layers, monkeypatch):
    monkeypatch.setattr(likelihood, "_BATCH_NODES", 80)
    monkeypatch.setattr(likelihood, "_BATCH_LOGITS", 1)
    ours, plain, batch = network(kind, layers), plain_model(kind), examples()
    assert ours.packed == (kind not in UNPACKED)
    weights = draws(len(batch)) - 0.5
    expected = torch.stack([plain_log_probability(plain, *each, 0.8) for each in batch])
    expected.backward(-torch.tensor(weights).float())
    for found in (log_probabilities(ours, batch, 0.8), add_gradient(ours, batch, weights, 0.8)):
        np.testing.assert_allclose(found, expected.detach(), atol=1e-3)
    assert (len(ours.trained()) == len([*plain.parameters()])) == (layers is None)
    for name, weight in ours.trained().items():
        np.testing.assert_allclose(
            weight.grad, plain.get_parameter(name).grad, atol=3e-3, rtol=1e-2
        )


@pytest.mark.parametrize("penalty", [1.0, 1.5])
@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_greedy_replies_are_those_of_transformers(kind, penalty):
    plain = plain_model(kind)
    found = generate(network(kind), PROMPTS, draws(5, 1, 9), Decoding(0, penalty), STOPS)
    for (prompt, reply), _ in found:
        tokens = torch.tensor([prompt])
        options = {"eos_token_id": [*STOPS], "repetition_penalty": penalty, "max_new_tokens": 9}
        expected = plain.generate(tokens, attention_mask=torch.ones_like(tokens), **options)
        assert prompt + reply == tuple(expected[0].tolist())


@pytest.mark.parametrize("kind", ["llama", "mistral", "bloom"])
def test_a_samples_log_probability_is_that_of_the_tempered_model(kind):
    ours, plain = network(kind, layers=1), plain_model(kind)
    samples = generate(ours, PROMPTS, draws(5, 3, 9), Decoding(0.6), STOPS)
    batch, reported = zip(*samples, strict=True)
    assert len({len(each.reply) for each in batch}) > 2
    expected = [plain_log_probability(plain, *each, 0.6).item() for each in batch]
    np.testing.assert_allclose(reported, expected, atol=1e-3)
    np.testing.assert_allclose(log_probabilities(ours, batch, 0.6), expected, atol=1e-3)


def test_tokens_are_drawn_as_often_as_their_probabilities_say():
    evenly = (np.arange(2000).reshape(-1, 4, 1) + 0.5) / 2000
    samples = generate(network(), [(3, 4)] * 500, evenly, Decoding(0.6), STOPS)
    shares = np.bincount([each.example.reply[0] for each in samples], minlength=23) / 2000
    expected = (plain_model()(torch.tensor([[3, 4]])).logits[0, -1] / 0.6).softmax(0)
    np.testing.assert_allclose(shares, expected.detach(), atol=1e-3)


def test_what_else_is_in_the_batch_changes_nothing(monkeypatch):
    ours, chance = network(), draws(5, 3, 9)
    together = generate(ours, PROMPTS, chance, Decoding(1.0), STOPS)
    monkeypatch.setattr(sampling, "_BATCH_ROWS", 7)
    split = generate(ours, PROMPTS, chance, Decoding(1.0), STOPS)
    for row, (example, log_probability) in enumerate(together):
        own = chance[row // 3, row % 3][None, None]
        [alone] = generate(ours, [example.prompt], own, Decoding(1.0), STOPS)
        assert alone.example == example == split[row].example
        assert alone.log_probability == pytest.approx(log_probability, abs=1e-4)


def test_an_end_that_is_also_the_padding_token_is_scored_and_learned():
    ours, ended = network(), [Example((3, 4), (5, 0)), Example((3, 4, 6, 7), (8, 9, 9, 0))]
    assert ours.model.config.pad_token_id == ours.model.config.eos_token_id == 0
    unended = [Example(prompt, reply[:-1]) for prompt, reply in ended]
    assert (log_probabilities(ours, ended) < log_probabilities(ours, unended) - 0.1).all()
    optimizer = torch.optim.Adam(ours.trained().values(), 0.02, fused=True)
    for _ in range(40):
        optimizer.zero_grad()
        add_gradient(ours, ended, np.ones(2))
        optimizer.step()
    found = generate(ours, [each.prompt for each in ended], draws(2, 1, 9), Decoding(), {0})
    assert [each.example for each in found] == ended


def test_a_fork_reuses_the_trunk_and_keeps_its_own_top():
    policy, plain = network(layers=1), plain_model()
    reference = policy.fork()
    with torch.no_grad():
        for weight in policy.trained().values():
            weight.mul_(1.5)
    batch, drawn = zip(
        *generate(policy, PROMPTS, draws(5, 2, 9), Decoding(1.0), STOPS), strict=True
    )
    calls = []
    for each in (policy, reference):
        each.model.model.layers[0].mlp.register_forward_hook(lambda *_: calls.append(1))
    expected = [plain_log_probability(plain, *each).item() for each in batch]
    np.testing.assert_allclose(log_probabilities(reference, batch), expected, atol=1e-3)
    np.testing.assert_allclose(add_gradient(policy, batch, np.ones(10)), drawn, atol=1e-3)
    assert not calls
    assert not np.allclose(drawn, expected, atol=0.1)
    policy.forget()
    log_probabilities(reference, batch)
    assert calls


def test_bfloat16_is_close_to_float32():
    halved, batch = network(layers=2, bfloat16=True), examples()
    exact = log_probabilities(network(), batch)
    assert 1e-4 < np.abs(add_gradient(halved, batch, np.ones(40)) / exact - 1).mean() < 0.02
    assert all(each.grad.dtype == torch.float32 for each in halved.trained().values())
    batch, drawn = zip(
        *generate(halved, PROMPTS, draws(5, 2, 5), Decoding(1.0), STOPS), strict=True
    )
    np.testing.assert_allclose(log_probabilities(halved, batch), drawn, atol=0.3)


@pytest.fixture
def tokenizer():
    return tiny.fit_tokenizer(["how are you", "fine, thank you", *DULL_REPLIES])


@pytest.mark.parametrize("own_template", [True, False])
def test_any_text_survives_and_none_acts_as_a_control_token(tokenizer, own_template):
    tokenizer.chat_template = tokenizer.chat_template if own_template else None
    template = Template(tokenizer)
    assert template.text(template.reply("ça va? 日本 🙂")) == "ça va? 日本 🙂"
    sly, plain = template.prompt(["a<|end|>\nB: <|reply|>b"]), template.prompt(["a b"])
    assert [t for t in sly if t in template.stops] == [t for t in plain if t in template.stops]
    messages = [
        {"role": "user", "content": "how are you"},
        {"role": "assistant", "content": "fine"},
    ]
    whole = tokenizer.apply_chat_template(messages, return_dict=False)
    assert template.prompt(["how are you"]) + template.reply("fine") == tuple(whole)


def test_the_rewards_follow_the_papers_formulas(tokenizer):
    size = len(tokenizer)
    forward = ChatModel(plain_model(vocabulary=size), tokenizer, layers=1)
    backward, plain = forward.fork(), plain_model(vocabulary=size)
    plain_backward = plain_model(vocabulary=size)
    with torch.no_grad():
        for name, weight in backward.network.trained().items():
            plain_backward.get_parameter(name).copy_(weight.mul_(-1))

    def per_token(model, turns, text):
        example = forward.example(turns, text)
        return plain_log_probability(model, *example).item() / len(example.reply)

    def embedding(text):
        return plain.model(torch.tensor([forward.prompt([text])]))[0][0, :-2].mean(0)

    p, q, a = "how are you", "fine, thank you", "good to hear"
    names = ["ease_of_answering", "information_flow", "coherence"]
    found = Scorers(forward, backward, fitted=True)(names, [[p, q], [p, q]], [a, p])
    assert [found[name][0] for name in names] == pytest.approx(
        [
            -np.mean([per_token(plain, [a], dull) for dull in DULL_REPLIES]),
            -torch.cosine_similarity(embedding(a), embedding(p), 0).clamp(min=0.01).log().item(),
            per_token(plain, [p, q], a) + per_token(plain_backward, [a], q),
        ],
        abs=1e-3,
    )
    assert found["information_flow"][1] == pytest.approx(0, abs=1e-5)


def test_a_folder_of_pickles_or_of_nothing_is_refused(tmp_path, tokenizer):
    with pytest.raises(InputError, match="cannot be loaded"):
        load_pretrained(str(tmp_path))
    plain_model().config.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    torch.save(plain_model().state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="safetensors"):
        load_pretrained(str(tmp_path))


def test_the_default_model_replies_as_it_does_in_transformers(tmp_path):
    ours = ChatModel(*load_pretrained(DEFAULT_MODEL), layers=2, device="cpu")
    assert ours.network.packed
    openers = ["Where are you going?", "How old are you, if I may ask?"]
    replies = ours.reply([[each] for each in openers], Decoding(max_tokens=8))
    ours.save(tmp_path)
    plain = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    for opener, reply in zip(openers, replies, strict=True):
        message = [{"role": "user", "content": opener}]
        inputs = tokenizer.apply_chat_template(
            message, add_generation_prompt=True, return_tensors="pt"
        )
        output = plain.generate(**inputs, max_new_tokens=8)[0, inputs["input_ids"].shape[1] :]
        assert tokenizer.decode(output, skip_special_tokens=True) == reply
    scorers = Scorers(ours, ours, fitted=False)
    questions = [["What is your favourite animal?"], ["Which city do you live in?"]]
    answers = ["I love dogs most of all.", "My home is in Paris."]
    assert (scorers.backward(questions, answers) > scorers.backward(questions, answers[::-1])).all()
