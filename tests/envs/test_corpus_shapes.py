"""Corpora as datasets publish them and as people save them."""

import csv
import gzip
import io
import json
import zipfile

import pytest

from rlsuite.core.errors import InputError
from rlsuite.envs.dialogue.corpus import load_corpus

DIALOGUES = [
    ("Do you sell tea?", "Yes, and café crème.", "I'll have both", "Here you are"),
    ("Is it far?", "About a mile", "Then I'll walk", "Mind the road"),
    ("Who's next?", "I am", "Come in, please", "Thank you"),
]
PAIRS = [each[:2] for each in DIALOGUES]


def read(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return sorted(each for part in load_corpus(folder / name).parts.values() for each in part)


def as_csv(records, separator=","):
    text = io.StringIO()
    writer = csv.DictWriter(text, records[0], delimiter=separator)
    writer.writeheader()
    for record in records:
        writer.writerow({k: json.dumps(v) if isinstance(v, list) else v for k, v in record.items()})
    return text.getvalue()


SAVED = {
    "a.csv": as_csv,
    "a.tsv": lambda records: as_csv(records, "\t").encode("utf-16"),
    "titled.csv": lambda records: (
        "Question, answer\n" + "Exported;today\n" * 30 + ";;\n" + as_csv(records, ";")
    ).encode("cp1252"),
    "a.CSV.gz": lambda records: gzip.compress(as_csv(records).encode()),
    "a.jsonl": lambda records: "\n".join(map(json.dumps, records)),
    "a.json": lambda records: json.dumps(records, indent=1),
    "wrapped.json": lambda records: json.dumps({"version": 1, "data": records}),
    "by-id.json": lambda records: json.dumps(dict(enumerate(records))),
}


def chat(turns, roles=("user", "assistant"), keys=("role", "content")):
    return [dict(zip(keys, (roles[n % 2], turn), strict=True)) for n, turn in enumerate(turns)]


def rows(make):
    return [make(n, i, turn) for n, each in enumerate(DIALOGUES) for i, turn in enumerate(each)]


WHOLE = {
    "sharegpt": [
        {"system": "Be kind.", "conversations": chat(each, ("human", "gpt"), ("from", "value"))}
        for each in DIALOGUES
    ],
    "history": [
        {"instruction": c, "input": "", "output": d, "history": [[a, b]]}
        for a, b, c, d in DIALOGUES
    ],
    "context": [{"context": list(each[:3]), "response": each[3]} for each in DIALOGUES],
    "trl": [{"prompt": chat(each)[:3], "completion": chat(each)[3:]} for each in DIALOGUES],
    "last reply": [{"messages": chat(each[:3]), "response": each[3]} for each in DIALOGUES],
    "preferences": [{"prompt": each[0], "chosen": chat(each)} for each in DIALOGUES],
    "exchanges": [
        {"conversation": [{"human": a, "assistant": b}, {"human": c, "assistant": d}]}
        for a, b, c, d in DIALOGUES
    ],
    "transcript": [
        {"dialogue": "\n".join(f"#Person{n % 2}#: {turn}" for n, turn in enumerate(each))}
        for each in DIALOGUES
    ],
    "wide": [{f"Turn {n + 1}": turn for n, turn in enumerate(each)} for each in DIALOGUES],
    "pairs with ids": [
        {"chat_id": n, "turn": i, "question": each[i], "answer": each[i + 1]}
        for i in (2, 0)
        for n, each in enumerate(DIALOGUES)
    ],
    "user and system": rows(
        lambda n, i, turn: {"dialogue_id": n, "speaker": ("USER", "SYSTEM")[i % 2], "text": turn}
    ),
    "newest first": rows(
        lambda n, i, turn: {"thread": n, "timestamp": f"2024-05-01 10:0{i}", "body": turn}
    )[::-1],
    "id on the first row": rows(lambda n, i, turn: {"chat_id": "" if i else n, "text": turn}),
    "no ids": rows(lambda n, i, turn: {"turn": i, "role": "AB"[i % 2], "content": turn}),
}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("shape", WHOLE)
def test_every_shape_in_every_file_gives_the_same_dialogues(tmp_path, shape, name):
    assert read(tmp_path, name, SAVED[name](WHOLE[shape])) == sorted(DIALOGUES)


@pytest.mark.parametrize("name", ["a.csv", "tabs.txt", "a.jsonl"])
@pytest.mark.parametrize(
    "keys",
    [
        ("prompt", "response"),
        ("Questions", "Answers"),
        ("instruction", "output"),
        ("user", "system"),
        ("Customer", "Agent"),
        ("user_message", "bot_response"),
        ("message", "reply"),
    ],
)
def test_pairs(tmp_path, keys, name):
    records = [dict(zip(keys, pair, strict=True)) for pair in PAIRS]
    assert read(tmp_path, name, SAVED[name.replace("tabs.txt", "a.tsv")](records)) == sorted(PAIRS)


@pytest.mark.parametrize("name", ["a.csv", "a.json"])
@pytest.mark.parametrize("second", ["input", "context", "question"])
def test_an_instruction_is_part_of_the_prompt(tmp_path, name, second):
    records = [{second: b, "instruction": a, "output": c} for a, b, c, _ in DIALOGUES]
    expected = [(f"{a} {b}", c) for a, b, c, _ in DIALOGUES]
    assert read(tmp_path, name, SAVED[name](records)) == sorted(expected)


def test_all_that_is_left_out_is_named(tmp_path, caplog):
    prompt = {"role": "system", "content": "Be kind."}
    records = [{"messages": [prompt, *chat(each)], "rating": 5} for each in DIALOGUES]
    records += [records[0], {"messages": [prompt, *chat(["Hello?"])], "notes": ""}]
    assert read(tmp_path, "a.jsonl", SAVED["a.jsonl"](records)) == sorted(DIALOGUES)
    assert caplog.messages == [
        f"{tmp_path / 'a.jsonl'}: read 3 dialogues, and left out system and tool messages (5), "
        "dialogues of one turn (1), duplicates (1), the fields 'rating'."
    ]


def transcript(line="{who}: {said}", title="", between="\n", gap="\n\n", top=""):
    def turns(each):
        return (line.format(who=("Guest", "Host")[i % 2], said=x, i=i) for i, x in enumerate(each))

    return top + gap.join(title.format(n) + between.join(turns(e)) for n, e in enumerate(DIALOGUES))


TRANSCRIPTS = {
    "numbered titles": transcript(title="Chat {}\n"),
    "titles and no gaps": transcript(title="=== Conversation {} ===\n", gap="\n"),
    "titles with colons": transcript(title="Dialogue {}: at the desk\n"),
    "free titles": transcript(title="Who came at {}?\n"),
    "headers": transcript(title="Date: 2024-05-0{}\nTopic: Visits\n"),
    "summary": transcript(top="Front desk\nTeam: Days\nChats: 3\n\n"),
    "rules": transcript(gap="\n---\n"),
    "double spaced": transcript(title="Chat {}\n\n", between="\n\n"),
    "wider gaps": transcript(between="\n\n", gap="\n\n\n"),
    "wrapped": transcript().replace("About a", "About\n  a").replace("Host: I am", "Host:\nI am"),
    "paragraphs": transcript(title="# Visit {}\n").replace("Yes, and", "Yes,\n\nand"),
    "times": transcript("[10:0{i}] {who}: {said}"),
    "exported": transcript("5/1/24, 9:0{i} PM - {who}: {said}"),
    "whatsapp": transcript("12/03/2026, 10:0{i} - {who}: {said}"),
    "whatsapp on ios": transcript("\u200e[12.03.2026, 9:0{i}:11\u202fp. m.] ~ {who}: {said}"),
    "whatsapp notices": transcript("12/03/2026, 10:0{i} - {who}: {said}").replace(
        "crème.\n", "crème.\n12/03/2026, 10:01 - Cook left\n"
    ),
    "emoji in names": transcript("12/03/2026, 10:0{i} - {who} ❤: {said}"),
    "named months": transcript("[Mar 12, 2026 10:0{i}] {who}: {said}"),
    "phones as names": transcript("12/03/2026, 10:0{i} - {who}: {said}").replace(
        "Guest", "+44 7700 900123"
    ),
    "emails as names": transcript("{who}@example.com: {said}"),
    "surnames first": transcript("{who}, Second Floor Reception Desk: {said}"),
    "slack": transcript("{who}  10:0{i} AM\n{said}"),
    "slack with gaps": transcript("{who} [10:0{i}]\n{said}", between="\n\n", gap="\n\n\n"),
    "discord": transcript("{who} — Today at 9:0{i} PM\n{said}"),
    "teams": transcript("[3/12/2026 10:0{i} AM] {who}\n{said}"),
    "zoom": transcript("10:0{i}:11 From {who} to Everyone: {said}"),
    "zoom on two lines": transcript("10:0{i}:11\t From  {who}  To  Everyone:\n\t{said}"),
    "times after": transcript("{who} (10:0{i}): {said}"),
    "coloured": transcript("\x1b[1;32m{who}\x1b[0m: {said}"),
    "bold": transcript("**{who}:** {said}"),
    "no space": transcript("{who}:{said}"),
    "brackets": transcript("<{who}> {said}"),
    "tabs": transcript("{who}\t{said}"),
    "no speakers": transcript("{said}", title="Chat {}\n", top="My chats\n========\n\n"),
}


@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_transcripts(tmp_path, name):
    assert read(tmp_path, "a.txt", TRANSCRIPTS[name]) == sorted(DIALOGUES)


def test_words_before_a_colon_are_not_always_a_speaker(tmp_path):
    text = transcript().replace("About a mile", "A mile.\nNote: uphill.\nThe catch is: rain.")
    assert read(tmp_path, "a.txt", text)[1][1] == "A mile. Note: uphill. The catch is: rain."
    names = "Ann: a\nBo: b\n\nCy: c\nDi: d\n\nEd: e\nFlo: f"
    assert read(tmp_path, "b.txt", names) == [("a", "b"), ("c", "d"), ("e", "f")]


@pytest.mark.parametrize(
    ("line", "more"),
    [
        ("{who}: {said}", "Order number: 5512"),
        ("{who}: {said}", "Delivery Address: the mill"),
        ("{who}: {said}", "Booking: AB-12"),
        ("[10:0{i}] {who}: {said}", "Colour: blue"),
        ("{who}  10:0{i}\n{said}", "see you at 10:30"),
        ("{who}  10:0{i}\n{said}", "Maybe 10:30"),
    ],
)
def test_a_line_that_only_looks_labelled_continues_the_turn(tmp_path, line, more):
    text = transcript(line)
    for each in DIALOGUES:
        text = text.replace(each[1], f"{each[1]}\n{more}")
    expected = [(a, f"{b} {more}", c, d) for a, b, c, d in DIALOGUES]
    assert read(tmp_path, "a.txt", text) == sorted(expected)


def test_a_third_speaker_has_a_turn(tmp_path):
    text = transcript().replace("I am\n", "I am\nCook: So am I\n")
    assert read(tmp_path, "a.txt", text)[2][1:3] == ("I am", "So am I")


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(
    "times",
    [
        [f"3/1/2026 10:0{i}" for i in range(4)],
        ["3/1/26 9:59 AM", "3/1/26 11:00 AM", "3/1/26 12:30 PM", "3/1/26 1:00 PM"],
        ["31.01.2026 23:58", "31.01.2026 23:59", "01.02.2026 00:00", "01.02.2026 00:01"],
        ["Mar 31, 2026 9:00", "Mar 31, 2026 10:00", "Apr 1, 2026 8:00", "Apr 2, 2026 7:00"],
        ["2026-03-01 10:00", "2026-03-01 10:00", "2026-03-01 10:01", "2026-03-01 10:01"],
        ["2026-03-01 10:00", "", "2026-03-01 10:01", "2026-03-01 10:02"],
        ["23:58", "23:59", "00:00", "00:01"],
    ],
)
def test_turns_are_put_in_order_by_times_in_any_spelling(tmp_path, times, direction):
    records = rows(lambda n, i, turn: {"chat_id": n, "time": times[i], "text": turn})
    assert read(tmp_path, "a.csv", as_csv(records[::direction])) == sorted(DIALOGUES)


def test_a_date_and_a_time_in_two_columns_are_one_time(tmp_path):
    records = rows(
        lambda n, i, turn: {"id": n, "Date": f"2{i}/3/26", "Time": f"{9 - i}:00", "text": turn}
    )
    assert read(tmp_path, "a.csv", as_csv(records[::-1])) == sorted(DIALOGUES)


def test_a_zip_is_read_as_the_file_inside_it(tmp_path):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("chats.csv", as_csv(WHOLE["wide"]))
    assert read(tmp_path, "export.zip", content.getvalue()) == sorted(DIALOGUES)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.tsv", 'prompt\tresponse\na\t"b\nc\td\ne\t5"\n', "line 2: .*a quote opens here"),
        ("a.csv", 'id,text\n1,a\n1,"b\n1,c\n2,5"\n', "line 3: .*a quote opens here"),
        ("a.csv", "id,text,text\n1,a,b\n", "line 1: two columns are named 'text'"),
        ("a.csv", "dialog\n\"['a' 'b']\"\n", "line 2: `dialog` holds a list that is not JSON"),
        ("a.csv", "id,turn,text\n1,nan,a\n", "line 2: the turn's number is 'nan'"),
        ("a.jsonl", '{"question": "a", "answers": ["b", "c"]}\n' * 2, "line 1: `answers` is not"),
        ("a.csv", "id,text\n,a\n1,b\n", "line 2: the dialogue's id is missing"),
        ("a.csv", "id,text\n1,a\n,\n,b\n", "line 4: the dialogue's id is missing"),
        ("a.csv", "id,date,text\n1,1/2/2026,a\n1,2/1/2026,b\n", "the day or the month"),
        ("a.csv", "id,date,text\n1,2 days ago,a\n", "the time '2 days ago' cannot be read"),
        ("a.txt", transcript("{i} | {who} | says: {said}"), "line .: most lines seem to name"),
        (
            "a.txt",
            transcript()
            .replace("\nGuest", "\nShift manager: Hello there\nGuest", 1)
            .replace("I am", "I am\nShift manager: So am I"),
            "line 3: 'Shift manager' may be a speaker",
        ),
        ("a.txt", transcript().replace("Guest: Is", "Is"), "line 6: this has no speaker"),
    ],
)
def test_what_is_ambiguous_is_refused_by_its_line(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, text)
