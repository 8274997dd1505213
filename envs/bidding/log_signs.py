"""Signs that a replay would misread a log.

A replay takes every row for one second-price auction that one campaign won, in time order. The
log's other columns often show that this is not so.
"""

import re
from collections.abc import Callable, Iterator, Mapping

import polars as pl

from rlsuite.core.tables import plain
from rlsuite.envs.bidding import log_numbers, log_times
from rlsuite.envs.bidding.log_columns import MONEY_UNITS

_WON = (
    "(is|has|did|was)?(auction|bid)?(won|win|wins|winner)(auction|bid)?(flag|indicator|status)?|"
    "gewonnen|gagnée?|remportée?|ganad[ao]|vint[ao]"
)
_LOST = "(is|has|was)?(auction|bid)?(lost|loss|lose|outbid)(flag)?"
_OUTCOME = "(auction|bid)?(outcome|winloss|wonlost|winlose)|(auction|bid)result"
_STATUS = "(auction|bid)?(status|state|result)|event(type)?"
_BID = "(our|my|own|max|submitted|placed|logged)?bid(ding)?(price|amount|value)?" + MONEY_UNITS
_NO = rf"0(\.0*)?|-1|{log_numbers.FALSE_WORDS}"
_YES = rf"1(\.0*)?|{log_numbers.TRUE_WORDS}"
_LOSS = r".*(lost|loss|lose|outbid|verloren|perdu|perdid).*|no.?(bid|win)|not.?won|below.?floor|l"
_FIRST_PRICE = r".*(first|1st).*|fpa?|1p"

_LOST_ADVICE = (
    "A replay needs the price of every auction, which a loser does not learn. "
    "Keep only the rows that were won."
)
_FIRST_PRICE_ADVICE = (
    "A first price is your own bid, and does not say what a lower bid would have won. "
    "Keep only the rows of second-price auctions."
)
_MERGED_ADVICE = "Export one row for each auction."

# A column's plain name, the values that give it away, what they show, and what to do.
_TELLING_VALUES = (
    (_WON, f"{_NO}|{_LOSS}|", "a lost auction", _LOST_ADVICE),
    (_LOST, f"{_YES}|{_LOSS}", "a lost auction", _LOST_ADVICE),
    (_OUTCOME, f"{_NO}|{_LOSS}", "a lost auction", _LOST_ADVICE),
    (_STATUS, _LOSS, "a lost auction", _LOST_ADVICE),
    ("loss(reason|code)(code)?", r"[1-9]\d*|.*(outbid|lost|floor|higher).*", "a lost auction",
     _LOST_ADVICE),
    ("(is)?(impression|impressions|imps|served)", _NO, "a lost auction", _LOST_ADVICE),
    ("impressions|imps", r"[2-9]|[1-9][\d,]+|[1-9]\.\d{3}", "several auctions in one row",
     _MERGED_ADVICE),
    ("auctiontype|at", rf"{_FIRST_PRICE}|1(\.0*)?", "a first price", _FIRST_PRICE_ADVICE),
    ("auction(model|mechanism|kind|format|mode)?|mechanism|pric(e|ing)(type|rule|model)?",
     _FIRST_PRICE, "a first price", _FIRST_PRICE_ADVICE),
    ("(is)?(firstprice|fpa)(auction)?", _YES, "a first price", _FIRST_PRICE_ADVICE),
    ("(is)?secondprice(auction)?", log_numbers.FALSE_WORDS, "a first price",
     _FIRST_PRICE_ADVICE),
)  # fmt: skip

_IDENTIFIER = "(id|name|key|code|number|no|nr|nummer|naam|namn)?"
_NAME_OF = "((id|name|nom|nome|nombre|nazwa|название)(de|dela|del|der|des|da|do|della|dell|du)?)?"
# What a column labels, and its plain names.
_LABELS = {
    "campaign": f"{_NAME_OF}(ad|dsp)?(campaign|camp|cmp|kampagnen?|campagn[ae]|campa[ñn]a|campanha|"
    f"kampanj[ae]?|kampani[ai]|kampanya|kampaň|кампани[яи]){_IDENTIFIER}",
    "advertiser": f"{_NAME_OF}(advertiser|adv|werbetreibende[rn]?|annonceur|anunciante|"
    f"inserzionista|adverteerder|рекламодатель){_IDENTIFIER}",
    "line item": f"{_NAME_OF}(lineitem|insertionorder|adgroup|adset|anzeigengruppen?){_IDENTIFIER}",
    "currency": "(price|cost)?currency(code)?|cur|w(ä|ae)hrung(scode)?|devise|mon?eda|[vw]aluta|"
    "валюта",
}

_STRAY_SHARE = 0.001
"""Real logs of won auctions have a stray row that cost nothing, or more than its bid."""
_OTHER_UNIT = 100
"""Prices this many times the bids are in another unit."""
_TIED_SHARE = 0.25
"""More prices than this equal to their bids are not ties."""
_FEW_TIES = 10


class Signs:
    """`selection` is what to read of a log's columns that have no role.

    `names` holds their headings by position, and `sample` the log's first rows.
    """

    def __init__(self, names: Mapping[int, str], sample: pl.DataFrame) -> None:
        self.selection: list[pl.Expr] = []
        self._flags: list[tuple[str, pl.Expr, str, str]] = []
        self._labels: list[tuple[str, str, pl.Expr]] = []
        self._bids: dict[str, tuple[pl.Expr, pl.Expr]] = {}
        self._times: list[log_times.TimeColumn] = []
        self._has_time: dict[str, pl.Expr] = {}
        self._says_won = False
        for index, name in names.items():
            self._add(name, pl.nth(index), sample.to_series(index))

    def _select(self, expression: pl.Expr) -> pl.Expr:
        """Have `expression` read with the log. Returns the column that will hold it."""
        key = f"sign {len(self.selection)}"
        self.selection.append(expression.alias(key))
        return pl.col(key)

    def _add(self, name: str, column: pl.Expr, sample: pl.Series) -> None:
        text, word = column.cast(pl.String).fill_null(""), plain(name)
        is_empty = not "".join(sample.cast(pl.String).drop_nulls()).strip()
        for names, values, shown, advice in _TELLING_VALUES:
            if re.fullmatch(names, word):
                if is_empty:  # then an empty cell says nothing
                    values = values.removesuffix("|")
                flag = self._select(text.str.contains(rf"(?i)^\s*({values})\s*$"))
                self._flags.append((name, flag, shown, advice))
        self._says_won |= bool(re.fullmatch(_WON, word)) and not is_empty
        for kind, names in _LABELS.items():
            if re.fullmatch(names, word):
                self._labels.append((name, kind, self._select(text.cast(pl.Categorical))))
        if re.fullmatch(_BID, word):
            number = column.cast(pl.Float64, strict=False)
            is_odd = number.is_null() | text.str.contains(log_numbers.EITHER_MARK)
            odd = pl.when(is_odd).then(text).cast(pl.Categorical)
            self._bids[name] = self._select(number), self._select(odd)
        if log_times.is_time_name(name):
            if time := log_times.time_column(name, column, sample):
                readings = {key: self._select(each) for key, each in time.readings.items()}
                self._times.append(time._replace(readings=readings))
            if log_times.must_be_read(name, sample):
                self._has_time[name] = self._select(text.str.contains(r"\d"))

    def found(
        self, frame: pl.DataFrame, mark: log_numbers.DecimalMark, place: Callable[[int], str]
    ) -> Iterator[str]:
        """A message for each sign in `frame`, which has the roles and `selection`."""
        for name, flag, shown, advice in self._flags:
            if len(rows := frame.select(flag).to_series().arg_true()):
                yield f"{place(rows[0])}: {name!r} shows {shown}{_and_more(rows)}. {advice}"
        for name, columns in self._bids.items():
            numbers, odd = frame.select(columns)
            bids = _money(odd, mark).fill_null(numbers)
            yield from self._against_bids(frame, bids, name, place)
        yield from self._mixtures(frame, place)
        yield from self._unread_times(frame, place)
        if disorder := log_times.first_out_of_order(frame, self._times):
            row, name = disorder
            yield (
                f"{place(row)}: this row is earlier than the one before it, by {name!r}. Training "
                "takes the first rows and the test the last, so sort them by time, oldest first."
            )

    def spans(self, frame: pl.DataFrame) -> list[log_times.Span]:
        return log_times.spans(frame, self._times)

    def labels(self, frame: pl.DataFrame) -> dict[str, set[str]]:
        """The values that name the campaign, the currency and so on, by what they name."""
        found: dict[str, set[str]] = {}
        for _, kind, column in self._labels:
            found.setdefault(kind, set()).update(_distinct(frame, column)["label"])
        return {kind: values for kind, values in found.items() if values}

    def _unread_times(self, frame: pl.DataFrame, place: Callable[[int], str]) -> Iterator[str]:
        times, unread = {time.name: time for time in self._times}, {}
        for name, has_time in self._has_time.items():
            row = log_times.first_unread(frame, times.get(name), frame.select(has_time).to_series())
            if row is not None:
                unread[name] = row
        if any(time.kind == "moment" and time.name not in unread for time in self._times):
            return  # that column settles the order
        for name, row in unread.items():
            yield (
                f"{place(row)}: the time under {name!r} cannot be read, so the order of the rows "
                "cannot be checked. Save the times as in 2024-01-31 13:05:00, or sort the rows, "
                "oldest first, and remove that column."
            )

    def _against_bids(
        self, frame: pl.DataFrame, bids: pl.Series, name: str, place: Callable[[int], str]
    ) -> Iterator[str]:
        prices, least = frame["price"], max(1, _STRAY_SHARE * len(frame))
        ratios = (prices / bids).zip_with((prices > 0) & (bids > 0), prices.clear(len(prices)))
        unpaid = (bids > 0) & (prices.fill_null(0) == 0) & (frame["click"].fill_null(0) == 0)
        if len(rows := unpaid.arg_true()) >= least and not self._says_won:
            yield (
                f"{place(rows[0])}: a bid with no price shows a lost auction{_and_more(rows)}. "
                f"{_LOST_ADVICE}"
            )
        known = ratios.drop_nulls()
        is_other_unit = (known >= _OTHER_UNIT).sum() > len(known) / 2
        if len(rows := (prices > bids * (1 + 1e-6)).arg_true()) >= least and not is_other_unit:
            yield (
                f"{place(rows[0])}: {name!r} is below the price, which shows a lost auction"
                f"{_and_more(rows)}. Nobody knows whether its ad would have been clicked. Keep "
                "only the rows that were won."
            )
        for unit in (1, 1e-3, 1e3, 1e-6, 1e6):  # as when bids are per thousand, or prices in micros
            rows = ((ratios / unit - 1).abs() < 1e-6).arg_true()
            is_common = len(rows) >= max(_FEW_TIES, _TIED_SHARE * len(known))
            if is_common or len(rows) == len(known) > 1:
                yield (
                    f"{place(rows[0])}: the price equals {name!r}, which shows a first price"
                    f"{_and_more(rows)}. {_FIRST_PRICE_ADVICE}"
                )

    def _mixtures(self, frame: pl.DataFrame, place: Callable[[int], str]) -> Iterator[str]:
        names_campaign = any(kind == "campaign" for _, kind, _ in self._labels)
        for name, kind, column in self._labels:
            if names_campaign and kind == "line item":
                continue
            rows = _distinct(frame, column)["row"]
            if len(rows) < 2:
                continue
            cause = (
                "several campaigns, which share neither a budget nor a click's value. Keep the "
                "rows of one campaign"
            )
            if kind == "currency":
                cause = "several currencies. Convert the prices to one, and remove that column"
            yield f"{place(rows[1])}: {name!r} has {len(rows):,} values, so the log mixes {cause}."


def _distinct(frame: pl.DataFrame, column: pl.Expr) -> pl.DataFrame:
    """Each `label` in `column`, whatever its letter case, and the first `row` that has it."""
    labels = frame.select(column).to_series()
    firsts = labels.arg_unique()
    spelt = labels.gather(firsts).cast(pl.String).str.strip_chars().str.to_lowercase()
    is_new = spelt.is_first_distinct() & ~spelt.is_in(["", "null", "n/a"])
    return pl.DataFrame({"row": firsts, "label": spelt}).filter(is_new)


def _money(text: pl.Series, mark: log_numbers.DecimalMark) -> pl.Series:
    """Each spelling is read once, since bids repeat."""
    distinct = text.unique()
    digits = log_numbers.digits_of_money(distinct)
    own = log_numbers.decimal_marks(digits)
    sums = log_numbers.money(digits, own.pop() if len(own) == 1 else mark)
    return text.to_physical().replace_strict(distinct.to_physical(), sums, return_dtype=pl.Float64)


def _and_more(rows: pl.Series) -> str:
    return f", here and in {len(rows) - 1:,} more rows" if len(rows) > 2 else ""
