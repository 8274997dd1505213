"""The rows of an exported table that are not auctions: blanks, totals, headers again, and notes."""

import numpy as np
import polars as pl

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.core.tables import plain
from rlsuite.envs.bidding.log_tables import TableLayout

_TOTAL = (
    r"(?:(?:grand|sub)[ _-]?)?totals?|sum|gesamt|(?:gesamt|zwischen)?summe|totale|totaal|"
    r"sous-total|итого|всего|合计|总计|合計"
)
_MEAN = "average|avg|mean"
_QUICK_TEST = "(?i)tota|sum|gesamt|итого|всего|[合总]|average|avg|mean"  # every label has one
_ROUNDING = 0.005
_LEAST_SUMMED = 3  # fewer rows too often add up to the next by chance


def _label_pattern(layout: TableLayout) -> str:
    """A cell such as `Subtotal` or `Monday total`. It could also be the name of a site."""
    edge = layout.separator_pattern
    label = rf'(?:{_TOTAL}|{_MEAN})(?:[ :(][^"{edge}]*)?|[^"{edge}]* (?:sub)?total:?'
    return f'(?i)(?:^|{edge})[ "*]*({label})[ "*]*(?:$|{edge})'


def may_be_total(layout: TableLayout) -> pl.Expr:
    """Of a `line`."""
    line = pl.col("line")
    doubtful = pl.when(line.str.contains(_QUICK_TEST)).then(line)
    return doubtful.str.contains(_label_pattern(layout)).fill_null(False)


def is_filler(layout: TableLayout, last_auction: int) -> pl.Expr:
    """Whether a `line` that is no valid auction is harmless: empty, a rule, a comment, the header
    again, or words under the table."""
    line, edge = pl.col("line"), layout.separator_pattern
    is_empty = line.str.contains(rf'^[\s"{edge}]*$|^[\s=+|{edge}-]*[=-]{{3}}[\s=+|{edge}-]*$')
    is_comment = line.str.contains(r"^#(\s|$)|^```\w*\s*$")
    is_header = line.str.to_lowercase().str.replace_all(r"[\W_]", "") == plain(
        "".join(layout.names)
    )
    is_words = line.str.contains(
        rf'^([\p{{L}}©*(#][^{edge}]*[ :][^{edge}]*|"[^"]* [^"]*")[{edge}\s]*$'
    )
    if layout.separator == " ":
        is_words = line.str.contains(r"^\s*[\p{L}©*(#]") & ~line.str.contains(r"\s[01](\s|$)")
    is_summary = line.str.contains(rf'(?i)^"?(?:{_TOTAL}|{_MEAN})\b')
    is_note = (pl.col("row") > last_auction) & (is_words | is_summary)
    return is_empty | is_comment | is_header | is_note


def _match_sums(
    frame: pl.DataFrame, counted: Array, rows: Array, least_rows: Array, is_mean: Array
) -> Array:
    """Whether each of `rows` holds the sums of the `counted` rows in its section or in all."""
    clicks, prices = frame["click"].to_numpy(), frame["price"].to_numpy()
    running = [np.append(0, np.cumsum(np.where(counted, each, 0))) for each in (1, clicks, prices)]
    borders = np.concatenate([[0], np.intersect1d(rows, np.flatnonzero(~counted)), [len(frame)]])
    above = borders[np.maximum(np.searchsorted(borders, rows) - 1, 0)]
    below = borders[np.searchsorted(borders, rows, "right")]
    matches = np.zeros(len(rows), bool)
    for start, end in ((above, rows), (rows + 1, below), (0, len(frame))):
        count, click_sum, price_sum = (each[end] - each[start] for each in running)
        divisor = np.where(is_mean, np.maximum(count, 1), 1)
        same_price = np.isclose(prices[rows], price_sum / divisor, _ROUNDING, 0) & (price_sum > 0)
        other_clicks = np.abs(clicks[rows] - click_sum / divisor) > _ROUNDING  # not if left empty
        matches |= (count >= least_rows) & same_price & ~other_clicks
    return matches


def labelled_totals(
    frame: pl.DataFrame,
    is_valid: pl.Series,
    labelled: pl.DataFrame,
    layout: TableLayout,
    source: str,
) -> list[int]:
    """The rows among the `labelled` lines that are totals. A label is that of totals if most of its
    rows add up, or could not be auctions."""
    label = pl.col("line").str.extract(_label_pattern(layout)).str.strip_chars().str.to_lowercase()
    labelled = labelled.select("row", label=label).with_columns(
        is_plain=pl.col("label").str.contains(rf"^(?:{_TOTAL}|{_MEAN}) ?([:(].*)?$"),
        is_mean=pl.col("label").str.contains(f"^(?:{_MEAN})"),
    )
    rows = labelled["row"].to_numpy().astype(np.int64)
    is_plain, is_mean = labelled["is_plain"].to_numpy(), labelled["is_mean"].to_numpy()
    valid = is_valid.to_numpy()
    is_total = is_plain & ~valid[rows]
    # Rows with a doubtful label are left out of the sums, and then counted as auctions.
    for left_out in (rows, rows[is_plain & ~is_mean]):
        counted = valid.copy()
        counted[left_out] = False
        is_total |= _match_sums(frame, counted, rows, np.where(is_plain, 1, 2), is_mean)
    labelled = labelled.with_columns(is_total=is_total).with_columns(
        is_total_label=pl.col("is_total").mean().over("label") > 0.5,
        is_alone=pl.len().over("label") == 1,
    )
    is_odd = pl.col("is_total_label") | (
        pl.col("is_alone") & pl.col("is_plain") & ~pl.col("is_mean")
    )
    if len(odd := labelled.filter(is_odd & ~pl.col("is_total"))):
        raise InputError(
            f"{source}, line {odd['row'][0] + layout.first_line}: this row is labelled as a total, "
            "but is not the sum of the others. Delete it, or if it is an auction, change the label."
        )
    return labelled.filter("is_total_label")["row"].to_list()


def ends_with_sums(frame: pl.DataFrame) -> bool:
    """Whether the last row holds the sums of all the others."""
    others, last = frame.head(-1), frame.row(-1, named=True)
    return bool(
        len(others) >= _LEAST_SUMMED
        and last["price"]
        and last["click"] in (None, others["click"].sum())
        and np.isclose(last["price"], float(others["price"].sum()), 1e-4, 0)
    )
