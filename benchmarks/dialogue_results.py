"""A dialogue run against its baselines and controls, and the checks that it games nothing.

rlsuite dialogue train --out RUN
python benchmarks/dialogue_results.py RUN [OPENERS] [bfloat16]

It writes every conversation to transcripts.txt. bfloat16 saves time on a CPU that has it.
"""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import transformers
from harness import header, row

from rlsuite.networks.language.chat_model import ChatModel, load_pretrained
from rlsuite.networks.language.likelihood import log_probabilities
from rlsuite.scenarios import runs
from rlsuite.scenarios.dialogue.conversations import converse, ratio_interval, statistics
from rlsuite.training.report.results import interval

OUTSIDER = "openai-community/gpt2"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
CANDIDATES = 5


def speaker(model, decoding):
    random = np.random.default_rng(0)
    return lambda conversations: model.reply(conversations, decoding, random)


def reranker(agent, weight):
    """Of some samples, the best by (1 − weight) · forward + weight · backward, per token."""
    random, decoding = np.random.default_rng(0), agent.decoding(True)._replace(temperature=0.7)

    def speak(conversations):
        replies = agent.supervised.reply(conversations, decoding, random, CANDIDATES)
        each = [turns for turns in conversations for _ in range(CANDIDATES)]
        scores = weight * agent.scorers.backward(each, replies)
        scores += (1 - weight) * agent.scorers.forward(each, replies)
        best = scores.reshape(-1, CANDIDATES).argmax(axis=1)
        return [replies[index * CANDIDATES + pick] for index, pick in enumerate(best)]

    return speak


def reply_pairs(talks, going_on=False):
    """Each reply with the turn before it. `going_on` leaves out those that ended a conversation."""
    pairs = []
    for chat in talks.chats:
        turns = chat.turns[:-1] if going_on and chat.ending else chat.turns
        pairs += pairwise(turns)
    return pairs


def some(pairs, count=600):
    return [pairs[index] for index in np.random.default_rng(0).permutation(len(pairs))[:count]]


def perplexity(outsider, pairs):
    """Per token, without the end of the line, and a bootstrap interval."""
    examples = [outsider.example([turn], reply) for turn, reply in pairs if reply]
    examples = [each._replace(reply=each.reply[:-1]) for each in examples]
    logs = log_probabilities(outsider.network, examples)
    lengths = np.array([len(each.reply) for each in examples])
    draws = np.random.default_rng(0).integers(len(logs), size=(1000, len(logs)))
    bounds = np.percentile(np.exp(-logs[draws].sum(1) / lengths[draws].sum(1)), [2.5, 97.5])
    return np.exp(-logs.sum() / lengths.sum()), *bounds


@torch.no_grad()
def relevance(embedder, tokenizer, pairs):
    """The cosine between a reply and its turn, and the same with another conversation's turn."""

    def embed(texts):
        batch = tokenizer(list(texts), padding=True, truncation=True, return_tensors="pt")
        sums = (embedder(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1)
        return torch.nn.functional.normalize(sums, dim=1).numpy()

    turns, replies = map(embed, zip(*pairs, strict=True))
    cosines = (turns * replies).sum(1)
    return cosines.mean(), *interval(cosines), (np.roll(turns, 1, axis=0) * replies).sum(1).mean()


def gaming_checks(simulator, talks):
    outsider = ChatModel(*load_pretrained(OUTSIDER))
    embedder = transformers.AutoModel.from_pretrained(EMBEDDER)
    tokenizer = transformers.AutoTokenizer.from_pretrained(EMBEDDER)
    header("Replies", "Perplexity", "Relevance", "To an unrelated turn")
    for name, pairs in {
        "Human, held out": [
            (turns[-1], reply) for turns, reply in simulator.corpus.reply_pairs("test")
        ],
        "Supervised": reply_pairs(talks["Supervised"]),
        "Supervised, without the last replies": reply_pairs(talks["Supervised"], going_on=True),
        "Supervised, sampling": reply_pairs(talks["Supervised, sampling"]),
        "Trained": reply_pairs(talks["Trained"]),
    }.items():
        *cosine, unrelated = relevance(embedder, tokenizer, some(pairs))
        fluency = "{:.0f} ({:.0f} to {:.0f})".format(*perplexity(outsider, some(pairs)))
        row(name, fluency, "{:.2f} ({:.2f} to {:.2f})".format(*cosine), f"{unrelated:.2f}")


def main(run, count=200, precision="float32"):
    with runs.load(run) as loaded:
        agent, simulator = loaded.learner, loaded.yardstick.simulator
    greedy, openers = agent.decoding(greedy=True), simulator.corpus.openers("test")[: int(count)]
    pretrained = ChatModel(*load_pretrained(agent.settings.model))
    for model in (pretrained, agent.policy, agent.supervised, agent.backward):
        if precision == "bfloat16":
            model.network.use_bfloat16()
    tuning = simulator.corpus.openers("validation")[:12]
    weight = max(
        (0.5, 0.8), key=lambda w: converse(simulator, reranker(agent, w), tuning, False).turns.sum()
    )
    speakers = {
        "Pretrained": speaker(pretrained, greedy),
        f"Mutual-information reranking (backward weight {weight})": reranker(agent, weight),
    }
    controls = {
        "": greedy,
        ", sampling": greedy._replace(temperature=0.7),
        ", repetition penalty": greedy._replace(repetition_penalty=1.2),
    }
    for control, decoding in controls.items():
        speakers[f"Supervised{control}"] = speaker(agent.supervised, decoding)
        speakers[f"Trained{control}"] = speaker(agent.policy, decoding)
    talks = {}
    for name, speak in speakers.items():
        talks[name] = converse(simulator, speak, openers, scored=False)
        print(name, talks[name].turns.mean(), file=sys.stderr, flush=True)

    figures = statistics(talks)
    print(f"{len(openers)} openers; distinct-n on {figures['Trained']['words_compared']:,} words.")
    header("Speaker", "Turns", "Distinct-1", "Distinct-2", "Words a reply", "Commonest phrase")
    for name, each in figures.items():
        turns = "{:.1f} ({:.1f} to {:.1f})".format(each["turns"], *each["turns_ci"])
        distinct = (f"{each[key]:.3f}" for key in ("distinct_1", "distinct_2"))
        phrase = "“{commonest_phrase}”, {commonest_phrase_share:.1%}".format(**each)
        row(name, turns, *distinct, f"{each['words_per_reply']:.1f}", phrase)
    header("Trained, decoded alike, against", "Ratio of turns")
    for name in (each for each in talks if not each.startswith("Trained")):
        ours = talks[
            "Trained" + name.removeprefix("Supervised") * name.startswith("Supervised")
        ].turns
        ratio, bounds = (
            ours.mean() / talks[name].turns.mean(),
            ratio_interval(ours, talks[name].turns),
        )
        row(name, "{:.2f} ({:.2f} to {:.2f})".format(ratio, *bounds))
    gaming_checks(simulator, talks)
    texts = (f"## {name}\n{chat.transcript()}" for name in talks for chat in talks[name].chats)
    Path("transcripts.txt").write_text("\n\n".join(texts), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
