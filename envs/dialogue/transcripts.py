"""Dialogues written as plain text, and DailyDialog's form of it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rlsuite.envs.dialogue.omissions import Omissions
from rlsuite.envs.errors import InputError

Message = tuple[object, str]
"""Who spoke, and what they said."""

_NAME = r"(?P<name>[^\W\d][\w .#'’()-]{0,24}?)"
# A chat program's export begins a line with its time: `[10:02]` or `3/1/24, 10:02 PM -`.
_TIME = r"(?:[\[(]?[\d/.,T -]{0,12}\d:\d\d[\d:.]{0,7}(?:\s?[APap][Mm])?[\])]?\s+(?:-\s+)?)?"
_TIME_AFTER = r"(?:\s[\[(][\d:/., APM-]{4,24}[\])])?"
_COLON = r"(?!(?<=\d):\d|:[/()])[:：]"  # not that of a time, a link or a smiley
_LABEL_STYLES = [
    re.compile(rf"{_TIME}{style}\s*(?P<said>.*)")
    for style in (
        rf"[#*> -]{{0,6}}{_NAME}{_TIME_AFTER}\*{{0,2}}\s?{_COLON}(?:\*\*)?",
        rf"[<\[]{_NAME}[>\]]:?",
        rf"{_NAME}(?:\t| [-–] )",
    )
]
_RULE = re.compile(r"([-=*_#~—] ?){3,}")
_TITLE = re.compile(
    r"\W{0,12}(chat|conversation|dialog|dialogue|session|transcript)[ _]?(no\.? ?|#)?\d+"
    r"\s*([^\w\s].*)?"
    r"|# .*|#{2,6} [^:]+|[-=]{2,} [^:]+ [-=]{2,}",
    re.IGNORECASE,
)
_HEADER_KEY = re.compile(
    r"date|time|title|topic|subject|id|participants|source|language|(exported|created|total).*",
    re.IGNORECASE,
)
_ASIDE = re.compile(r"note|p\.?s\.?|tip|warning|example|step \d+", re.IGNORECASE)
_TITLE_WORDS = 8


class _Line(NamedTuple):
    number: int
    text: str
    speaker: str | None = None
    said: str = ""


@dataclass
class _Block:
    """Lines with no gap between them."""

    blank_lines_above: int
    is_marked: bool
    """Whether a title or a rule lies above it."""
    lines: list[_Line] = field(default_factory=list)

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
            blocks[-1].lines.append(_Line(number, line))
            blank_lines, is_marked = 0, False
    return blocks


def _is_name(label: str, count: int, most_in_a_block: int) -> bool:
    if _HEADER_KEY.fullmatch(label):
        return most_in_a_block > 1
    # "The trouble is: ..." begins no turn, unless it keeps coming back.
    is_spelt_as_one = label.istitle() or label.isupper() or " " not in label
    return (is_spelt_as_one or count > 1) and not _ASIDE.fullmatch(label)


def _find_speakers(blocks: Sequence[_Block]) -> None:
    """Label the lines in the style that most of them have."""
    texts = [line.text for block in blocks for line in block.lines]
    style = max(_LABEL_STYLES, key=lambda each: sum(map(bool, map(each.match, texts))))
    counts: Counter[str] = Counter()
    most: Counter[str] = Counter()
    for block in blocks:
        matches = (style.match(line.text) for line in block.lines)
        for label, count in Counter(found["name"] for found in matches if found).items():
            counts[label] += count
            most[label] = max(most[label], count)
    names = {label for label in counts if _is_name(label, counts[label], most[label])}
    for block in blocks:
        for index, line in enumerate(block.lines):
            if (found := style.match(line.text)) and found["name"] in names:
                block.lines[index] = line._replace(speaker=found["name"], said=found["said"])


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


def _add_turns(lines: Sequence[_Line], turns: list[list[_Line]]) -> None:
    """A line with no speaker goes on with the turn above it."""
    for line in lines:
        if line.speaker:
            turns.append([line])
        else:
            turns[-1].append(line)


def _is_sentence(line: _Line) -> bool:
    is_key = _HEADER_KEY.fullmatch(line.text.partition(":")[0])
    return not is_key and (line.text[-1] in ".?!" or len(line.text.split()) > _TITLE_WORDS)


def _labelled(blocks: Sequence[_Block], omissions: Omissions) -> Iterator[list[Message]]:
    """Lines above a block's first speaker are its title, or another paragraph of the last turn."""
    has_titles = 2 * sum(not block.lines[0].speaker for block in blocks) > len(blocks)
    has_marks = sum(block.is_marked for block in blocks) > 1
    dialogues: list[list[list[_Line]]] = []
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
    blocks = _blocks(text, omissions)
    _find_speakers(blocks)
    if blocks and _is_summary(blocks[0], blocks[1:]):
        omissions.counts["titles"] += len(blocks.pop(0).lines)
    blocks = _joined(blocks)
    longer = [block for block in blocks if len(block.lines) > 1]
    if 2 * sum(len(set(block.speakers)) > 1 for block in longer) > len(longer):
        yield from _labelled(blocks, omissions)
        return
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
