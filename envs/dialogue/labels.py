"""Who speaks on each line of a transcript."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rlsuite.core.errors import InputError

_NAME = (
    r"(?P<name>[\w.+-]{1,64}@[\w.-]{1,64}\w|\+\d[\d ()‑-]{6,20}\d"
    r"|@?[^\W\d][\w .,#'’()-]{0,39}?)"
)
_DATE = r"(?:[A-Z][a-z]{2,8},? )?[\d/.,T -]{0,14}(?:[A-Z][a-z]{2,8} [\d, ]{0,10})?(?:at )?"
_CLOCK = r"\d:\d\d[\d:.]{0,7}(?:\s?[APap]\.?\s?[Mm]\.?)?"
# A chat program's export begins a line with its time: `[10:02]` or `3/1/2024, 10:02 PM -`.
_TIME = rf"(?P<time>(?:[\[(]{_DATE}|[\d/.,T -]{{0,14}})\d?{_CLOCK}[\])]?\s+(?:[-–]\s+)?)"
_STAMP = rf"\[{_DATE}\d?{_CLOCK}\]\s|[\d/.-]{{6,10}},? \d?{_CLOCK} [-–] "
"""A time that no sentence would begin with."""
_TIME_AFTER = r"(?:\s[\[(][\d:/., APM-]{4,24}[\])])?"
_COLON = r"(?!(?<=\d):\d|:[/()])[:：]"  # not that of a time, a link or a smiley
_SAID = r"\s*(?P<said>.*)"
_ZOOM = re.compile(rf"{_TIME}From\s+{_NAME}(?:\s+to\s[^:]{{1,80}})?\s*:{_SAID}", re.IGNORECASE)
# Slack, Teams and Discord put the name and the time on a line of their own.
_DAY = r"(?:[\d/.,-]{5,11} |\w{2,6}day at )?"
_NAME_THEN_TIME = re.compile(rf"{_NAME}\s+(?:[-–—]\s+)?[\[(]?{_DAY}\d?{_CLOCK}[\])]?$")
_TIME_THEN_NAME = re.compile(rf"\[{_DATE}\d?{_CLOCK}\]\s+{_NAME}(?<![.,])$")
_STYLES = [
    _ZOOM,
    re.compile(rf"{_TIME}?[#*>~ -]{{0,6}}{_NAME}{_TIME_AFTER}\*{{0,2}}\s?{_COLON}(?:\*\*)?{_SAID}"),
    # After a time, a name may have any characters, as a contact in a phone does.
    re.compile(rf"(?={_STAMP}){_TIME}(?P<name>[^:<\[]{{1,80}}):(?:\s|$){_SAID}"),
    re.compile(rf"{_TIME}?[<\[]{_NAME}[>\]]:?{_SAID}"),
    re.compile(rf"{_TIME}?{_NAME}(?:\t| [-–] ){_SAID}"),
    _NAME_THEN_TIME,
    _TIME_THEN_NAME,
]
_NOTICE = re.compile(_STAMP)

HEADER_KEY = re.compile(
    r"date|time|title|topic|subject|id|participants|source|language|(exported|created|total).*",
    re.IGNORECASE,
)
_ASIDE = re.compile(
    r"note|p\.?s\.?|tip|warning|example|step \d+|order|"
    r"(.* )?(number|code|reference|address|e-?mail|phone|link|url|status|amount|error)",
    re.IGNORECASE,
)
_CODE = re.compile(r"\S*[\d@]\S*")


class Line(NamedTuple):
    number: int
    text: str
    speaker: str | None = None
    said: str = ""


class _Labelled(NamedTuple):
    """A line that seems to begin with a speaker."""

    block: int
    line: Line
    label: str
    said: str
    has_time: bool


def _labelled(blocks: Sequence[Sequence[Line]], style: re.Pattern[str]) -> list[_Labelled]:
    labelled = []
    for index, lines in enumerate(blocks):
        for line in lines:
            if found := style.match(line.text):
                parts = found.groupdict()
                has_time = bool(parts.get("time"))
                labelled.append(
                    _Labelled(index, line, parts["name"], parts.get("said", ""), has_time)
                )
    return labelled if "said" in style.groupindex else _headings(labelled, blocks)


def _headings(labelled: Sequence[_Labelled], blocks: Sequence[Sequence[Line]]) -> list[_Labelled]:
    """A name has speech below it somewhere, which the "Maybe" of "Maybe 10:30" does not."""
    speech = {line.number for lines in blocks for line in lines}
    names = set()
    for each in reversed(labelled):
        if each.line.number + 1 in speech or len(blocks[each.block]) == 1:
            speech.remove(each.line.number)
            names.add(each.label)
    return [each for each in labelled if each.label in names]


def _is_spelt_as_name(label: str) -> bool:
    return label.istitle() or label.isupper() or " " not in label or label.startswith("+")


def _is_third_speaker(uses: Sequence[_Labelled]) -> bool:
    """For a label that comes at most once in a dialogue, where two others take turns."""
    label = uses[0].label
    if all(_CODE.fullmatch(use.said) for use in uses):
        return False
    if len(uses) > 1 and not _is_spelt_as_name(label):
        raise InputError(
            f"line {uses[0].line.number}: {label!r} may be a speaker, or part of the turn above. "
            "Begin each word of a speaker's name with a capital, or join the line to that turn."
        )
    return _is_spelt_as_name(label)


def _names(labelled: Sequence[_Labelled], have_times: bool) -> Iterator[str]:
    """The labels that are speakers, unlike those of "Order: 5512" and "The trouble is: rain"."""
    by_label: defaultdict[str, list[_Labelled]] = defaultdict(list)
    for each in labelled:
        by_label[each.label].append(each)
    counts = Counter((each.block, each.label) for each in labelled)
    regulars = {label for (_, label), count in counts.items() if count > 1}
    regulars_in = Counter(block for block, label in counts if label in regulars)
    for label, uses in by_label.items():
        if have_times and any(use.has_time for use in uses):
            is_name = True
        elif _ASIDE.fullmatch(label):
            is_name = False
        elif have_times or label in regulars or HEADER_KEY.fullmatch(label):
            is_name = label in regulars
        elif all(regulars_in[use.block] > 1 for use in uses):
            is_name = _is_third_speaker(uses)
        else:
            is_name = _is_spelt_as_name(label) or len(uses) > 1
        if is_name:
            yield label


def with_speakers(blocks: Sequence[Sequence[Line]]) -> list[list[Line]]:
    """Each block's lines, labelled in the style that most of them have.

    A chat program's own notices, such as that someone has joined, are left out.
    """
    labelled = max((_labelled(blocks, style) for style in _STYLES), key=len)
    have_times = 2 * sum(each.has_time for each in labelled) > len(labelled)
    names = set(_names(labelled, have_times))
    spoken = {
        each.line: each.line._replace(speaker=each.label, said=each.said)
        for each in labelled
        if each.label in names
    }

    def is_notice(line: Line) -> bool:
        has_no_label = line not in spoken and ": " not in line.text
        return have_times and has_no_label and bool(_NOTICE.match(line.text))

    return [[spoken.get(line, line) for line in lines if not is_notice(line)] for lines in blocks]
