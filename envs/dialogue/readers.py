"""A corpus file as dialogues: which format it has, and whose messages are speech."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from rlsuite.core.errors import InputError
from rlsuite.core.text_files import plain_suffix, read_text
from rlsuite.envs.dialogue.json_records import read_records
from rlsuite.envs.dialogue.omissions import Omissions
from rlsuite.envs.dialogue.records import gather
from rlsuite.envs.dialogue.tables import find_header, read_rows
from rlsuite.envs.dialogue.transcripts import Message, read_transcripts

MAX_BYTES = 1_000_000_000

_NOT_SPEECH = {"system", "developer", "tool", "function", "function_call", "observation"}
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_JSON_START = re.compile(r'[\s\[]*\{\s*"|\s*\[[\s\[]*"')


def _parse(text: str, suffix: str, omissions: Omissions) -> list[list[Message]]:
    if suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(text):
        return gather(read_records(text), omissions)
    is_table = suffix in (".csv", ".tsv")
    if header := find_header(text, is_table):
        return gather(read_rows(text, header), omissions)
    if is_table:
        raise InputError(
            "line 1: expected a header with the columns `dialogue_id` and `text`, "
            "or `prompt` and `response`."
        )
    return list(read_transcripts(text, omissions))


def _second_parties(dialogues: Sequence[list[Message]]) -> set[object]:
    """The roles that mostly answer a lone speaker, as SYSTEM does in task-oriented corpora.

    In other corpora the same roles instruct two speakers, and are not speech.
    """
    balance: Counter[object] = Counter()
    for dialogue in dialogues:
        speakers = [who for who, _ in dialogue]
        people = list(set(speakers) - _NOT_SPEECH)
        for role in _NOT_SPEECH.intersection(speakers):
            if len(people) > 1:
                balance[role] -= 1
            elif people and role in speakers[speakers.index(people[0]) :]:
                balance[role] += 1
    return {role for role, lead in balance.items() if lead > 0}


def _speech(dialogues: Sequence[list[Message]], omissions: Omissions) -> list[list[Message]]:
    named: list[list[Message]] = [
        [(str(who).strip().lower(), said) for who, said in each] for each in dialogues
    ]
    silent = _NOT_SPEECH - _second_parties(named)
    omissions.counts["system and tool messages"] += sum(
        who in silent for each in named for who, _ in each
    )
    return [[(who, said) for who, said in each if who not in silent] for each in named]


def read_dialogues(path: Path, omissions: Omissions) -> list[list[Message]]:
    """What the file holds beside them is added to `omissions`."""
    text = _COLOUR_CODE.sub("", read_text(path, MAX_BYTES))  # as a terminal's log has them
    try:
        return _speech(_parse(text, plain_suffix(path), omissions), omissions)
    except InputError as error:
        raise InputError(f"{path}, {error}") from None
