"""Dialogues written as plain text, and DailyDialog's form of it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rlsuite.core.errors import InputError
from rlsuite.envs.dialogue.labels import HEADER_KEY, Line, with_speakers
from rlsuite.envs.dialogue.omissions import Omissions

Message = tuple[object, str]
"""Who spoke, and what they said."""

_RULE = re.compile(r"([-=*_#~—] ?){3,}")
_TITLE = re.compile(
    r"\W{0,12}(chat|conversation|dialog|dialogue|session|transcript)[ _]?(no\.? ?|#)?\d+"
    r"\s*([^\w\s].*)?"
    r"|# .*|#{2,6} [^:]+|[-=]{2,} [^:]+ [-=]{2,}",
    re.IGNORECASE,
)
_TITLE_WORDS = 8
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e]")  # WhatsApp's, which are invisible
_ANY_LABEL = re.compile(r".{1,120}?:\s")
_FEWEST_LABELS = 6


@dataclass
class _Block:
    """Lines with no gap between them."""

    blank_lines_above: int
    is_marked: bool
    """Whether a title or a rule lies above it."""
    lines: list[Line] = field(default_factory=list)

    @property
    def speakers(self) -> list[str]:
        return [line.speaker for line in self.lines if line.speaker]


def _blocks(text: str, omissions: Omissions) -> list[_Block]:
    blocks: list[_Block] = []
    blank_lines, is_marked = 0, False
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line:
            blank_lines += 1
        elif _RULE.fullmatch(line):
            is_marked = True
        elif _TITLE.fullmatch(line):
            is_marked = True
            omissions.counts["titles"] += 1
        else:
            if blank_lines or is_marked or not blocks:
                blocks.append(_Block(blank_lines, is_marked))
            blocks[-1].lines.append(Line(number, line))
            blank_lines, is_marked = 0, False
    return blocks


def _with_speakers(blocks: Sequence[_Block], omissions: Omissions) -> list[_Block]:
    for block, lines in zip(blocks, with_speakers([each.lines for each in blocks]), strict=True):
        omissions.counts["notices"] += len(block.lines) - len(lines)
        block.lines = lines
    return [block for block in blocks if block.lines]


def _refuse_unread_labels(blocks: Sequence[_Block]) -> None:
    """Speakers and times in an unknown style must not be learned as speech."""
    lines = [line for block in blocks for line in block.lines]
    unread = [line for line in lines if not line.speaker and _ANY_LABEL.match(line.text)]
    if len(unread) >= max(_FEWEST_LABELS, len(lines) / 2):
        raise InputError(
            f"line {unread[0].number}: most lines seem to name a speaker, but in a form that is "
            "not known. Write each turn as `Name: text`."
        )


def _mostly_labelled(blocks: Sequence[_Block]) -> bool:
    return 2 * sum(bool(block.speakers) for block in blocks) > len(blocks)


def _is_summary(first: _Block, others: Sequence[_Block]) -> bool:
    """Whether the first block is lines such as `Team: Support`, and no dialogue."""
    keys = first.speakers
    if len(others) < 2 or len(keys) != len(set(keys)):
        return False
    later = Counter(speaker for block in others for speaker in set(block.speakers))
    if not _mostly_labelled(others):
        return len(keys) > 1 or all(": " in line.text for line in first.lines)
    return 2 * max(later.values()) > len(others) and later.keys().isdisjoint(keys)


def _joined(blocks: Sequence[_Block]) -> list[_Block]:
    """Where a blank line follows every turn, it takes a title, a rule or a wider gap to part."""
    is_labelled = _mostly_labelled(blocks)
    if any(len(block.speakers if is_labelled else block.lines) > 1 for block in blocks):
        return list(blocks)
    usual_gap = min(
        (block.blank_lines_above for block in blocks[1:] if not block.is_marked), default=0
    )
    joined: list[_Block] = []
    for block in blocks:
        if joined and not block.is_marked and block.blank_lines_above <= usual_gap:
            joined[-1].lines += block.lines
        else:
            joined.append(block)
    return joined


def _alternating(block: _Block) -> list[Message]:
    return [(index % 2, line.text) for index, line in enumerate(block.lines)]


def _add_turns(lines: Sequence[Line], turns: list[list[Line]]) -> None:
    """A line with no speaker goes on with the turn above it."""
    for line in lines:
        if line.speaker:
            turns.append([line])
        else:
            turns[-1].append(line)


def _is_sentence(line: Line) -> bool:
    is_key = HEADER_KEY.fullmatch(line.text.partition(":")[0])
    return not is_key and (line.text[-1] in ".?!" or len(line.text.split()) > _TITLE_WORDS)


def _labelled(blocks: Sequence[_Block], omissions: Omissions) -> Iterator[list[Message]]:
    """Lines above a block's first speaker are its title, or another paragraph of the last turn."""
    has_titles = 2 * sum(not block.lines[0].speaker for block in blocks) > len(blocks)
    has_marks = sum(block.is_marked for block in blocks) > 1
    dialogues: list[list[list[Line]]] = []
    for block in blocks:
        first = next((n for n, line in enumerate(block.lines) if line.speaker), len(block.lines))
        above = block.lines[:first]
        is_speech = any(map(_is_sentence, above))
        if is_speech and dialogues and has_marks and not block.is_marked:
            _add_turns(block.lines, dialogues[-1])
        elif len(above) > 1 and not block.speakers and dialogues:
            yield _alternating(block)
        elif is_speech and dialogues and not (has_titles or block.is_marked):
            raise InputError(
                f"line {above[0].number}: this has no speaker, and may be a title or part of a "
                "turn. Put `# ` before a title, or the speaker's name and a colon before a turn."
            )
        else:
            omissions.counts["titles"] += len(above)
            if block.speakers:
                dialogues.append([])
                _add_turns(block.lines[first:], dialogues[-1])
    for turns in dialogues:
        yield [
            (head.speaker, " ".join([head.said, *(line.text for line in rest)]))
            for head, *rest in turns
        ]


def _plain(text: str, omissions: Omissions) -> Iterator[list[Message]]:
    """A turn on each line, with or without its speaker. Blank lines part the dialogues."""
    blocks = _with_speakers(_blocks(_DIRECTION_MARKS.sub("", text), omissions), omissions)
    if blocks and _is_summary(blocks[0], blocks[1:]):
        omissions.counts["titles"] += len(blocks.pop(0).lines)
    blocks = _joined(blocks)
    longer = [block for block in blocks if len(block.lines) > 1]
    if 2 * sum(len(set(block.speakers)) > 1 for block in longer) > len(longer):
        yield from _labelled(blocks, omissions)
        return
    _refuse_unread_labels(blocks)
    for block in blocks:
        if len(block.speakers) == len(block.lines):
            yield from _labelled([block], omissions)
        else:
            yield _alternating(block)


def _daily_dialog(text: str) -> Iterator[list[Message]]:
    """One dialogue a line. The corpus puts spaces around punctuation, which people do not."""
    text = text.replace("\xa0", " ")
    text = re.sub(r" (?=[,.!?;:%)])", "", re.sub(r"(?<=\w) ?’ ?(?=\w)", "'", text))
    text = re.sub(r"(?<=[a-z][.!?])(?=[A-Z])", " ", text)
    for line in text.split("\n"):
        yield [(index % 2, turn) for index, turn in enumerate(line.split("__eou__"))]


def read_transcripts(text: str, omissions: Omissions) -> Iterator[list[Message]]:
    return _daily_dialog(text) if "__eou__" in text else _plain(text, omissions)
