import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy_envs import small_talk

from rlsuite.core.errors import InputError
from rlsuite.envs.dialogue import readers
from rlsuite.envs.dialogue.corpus import Corpus, load_corpus
from rlsuite.envs.dialogue.words import words

DIALOGUES = [
    ("Hi, how's life?", 'Fine; "really".', "Très bien!"),
    ("Tea?", "Yes, please."),
    ("Note: it's late.", "So it is."),
]
ROLES = ["user", "assistant", "user"]


def messages(turns, speaker="role", text="content"):
    said = [{speaker: who, text: turn} for who, turn in zip(ROLES, turns, strict=False)]
    return [{speaker: "system", text: "Be kind."}, *said]


def table(separator, header):
    cells = [
        [str(number), str(place), ROLES[place], '"' + turn.replace('"', '""') + '"']
        for number, turns in enumerate(DIALOGUES)
        for place, turn in enumerate(turns)
    ]
    return "\n".join(separator.join(row) for row in [header, *reversed(cells)])


FILES = {
    "a.jsonl": "\n\n".join(json.dumps({"messages": messages(each)}) for each in DIALOGUES),
    "b.json": json.dumps(
        [{"conversations": messages(e, "from", "value")} for e in DIALOGUES], indent=2
    ),
    "lists.json": json.dumps(DIALOGUES),
    "lists.jsonl": "\n".join(map(json.dumps, DIALOGUES)),
    "bare.jsonl": "\n".join(json.dumps(messages(each)) for each in DIALOGUES),
    "daily.txt": "\n".join(" __eou__ ".join([*each, ""]) for each in DIALOGUES)
    .replace(",", " ,")
    .replace("'", " ’ "),
    "plain.txt": "\n \n\n".join(map("\n".join, DIALOGUES)),
    "named.txt": "\n\n".join("\n".join(map("{}: {}".format, ROLES, each)) for each in DIALOGUES),
    "a.csv": table(",", ["dialogue_id", "turn", "speaker", "text"]),
    "b.CSV": "My chats\n\n" + table(";", ["Conversation ID", "Turn", "Role", "Message"]) + "\n;;;",
    "c.tsv": table("\t", ["id", "turn_id", "from", "utterance"]),
}


def read(folder, name, text, **options):
    (folder / name).write_text(text, **{"encoding": "utf-8"} | options)
    return load_corpus(folder / name)


def all_of(corpus):
    return sorted(each for part in corpus.parts.values() for each in part)


@pytest.mark.parametrize("saved", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}])
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_dialogues(tmp_path, name, saved):
    assert all_of(read(tmp_path, name, FILES[name], **saved)) == sorted(DIALOGUES)


def test_prompts_and_responses_are_dialogues_of_two_turns(tmp_path):
    corpus = read(tmp_path, "a.csv", 'Response,Prompt\nb,a\n"d\nd",c\nf,e\n')
    assert all_of(corpus) == [("a", "b"), ("c", "d d"), ("e", "f")]


GOOD = json.dumps({"messages": messages(DIALOGUES[0])})


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", f"{GOOD}\n\n{GOOD[:-1]}\n{GOOD}", "line 3: not valid JSON"),
        ("a.jsonl", f'{GOOD}\n{{"text": "hi"}}', "line 2: expected a list"),
        (
            "a.jsonl",
            f'{GOOD}\n{{"messages": [{{"role": "user"}}]}}',
            "line 2: message 1 has no text",
        ),
        ("a.json", f'[\n{GOOD},\n{{"messages": ["a", 3]}}\n]', "line 3: message 2 is neither"),
        ("a.json", f"[\n{GOOD},\n{GOOD},\n", "line 3: the array is not closed"),
        ("a.json", "[" * 100_000, "line 1: .*(nested|not closed)"),
        ("a.csv", "a,b\n1,2", "line 1: expected a header"),
        ("a.csv", "id,text\n1,hi\n1,so, what", "line 3: 3 cells"),
        ("a.csv", 'id,text\n1,"a\nb"\n1,c\n,hi', "line 5: the dialogue's id"),
        ("a.csv", 'id,text\n1,a\n1,"b\n2,c', "line 3: not valid CSV"),
        ("a.txt", "one\ntwo\nthree", "1 distinct dialogues"),
    ],
)
def test_a_malformed_record_is_named(tmp_path, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(tmp_path, name, text)


def test_a_huge_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="limit"):
        read(tmp_path, "a.txt", FILES["plain.txt"])


@given(
    st.sampled_from(sorted(FILES)),
    st.integers(0, 300),
    st.integers(0, 9),
    st.text('[]{}",:\n\\a\0'),
)
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, name, start, length, junk):
    text = FILES[name][:start] + junk + FILES[name][start + length :]
    try:
        corpus = read(tmp_path_factory.mktemp("corpus"), name, text)
    except InputError as error:
        assert name in str(error)  # noqa: PT017
    else:
        assert all(len(each) > 1 and all(each) for each in all_of(corpus))


def test_cleaning_removes_contacts_lone_turns_and_duplicates():
    dirty = [
        [("a", "see https://example.com/a?b=1 now"), ("a", "or example.org"), ("b", "ok")],
        [("a", "mail me: a.b@example.com"), ("b", "www.example.net"), ("a", "hm"), ("b", "no")],
        [("a", "call (801) 555-0100 at 12 Elm Street"), ("b", "3.5 in 2019 \ud83d")],
        [("a", "hello?"), ("a", "anyone?")],
        [("x", "See now, or"), ("y", "OK!")],
    ]
    assert all_of(Corpus(dirty, "dirty")) == [
        ("call at", "3.5 in 2019"),
        ("mail me: hm", "no"),
        ("see now. or", "ok"),
    ]


def test_the_split_ignores_order_and_copies():
    dialogues = small_talk(200)
    assert load_corpus(dialogues).parts == load_corpus(dialogues[::-1] * 2).parts


def test_the_default_corpus_has_enough_unseen_openers_and_no_links():
    corpus = load_corpus()
    seen = {
        words(turn) for each in corpus.parts["train"] + corpus.parts["validation"] for turn in each
    }
    openers = {words(each) for each in corpus.openers("test")}
    assert len(openers) == len(corpus.openers("test")) >= 200
    assert not openers & seen
    text = " ".join(" ".join(each) for each in all_of(corpus))
    assert not [each for each in ("http://", "https://", "@gmail.", " www.") if each in text]


@pytest.mark.parametrize(
    ("name", "count"),
    [("dailydialog.validation.txt", 998), ("sharegpt.json", 500), ("messages.jsonl", 3)],
)
def test_real_corpora(shared_data, name, count):
    corpus = load_corpus(shared_data / "dialogue" / name)
    assert 0.98 * count <= len(all_of(corpus)) <= count
    assert all(corpus.openers(part) and corpus.reply_pairs(part) for part in corpus.parts)
