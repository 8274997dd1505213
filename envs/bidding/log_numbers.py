"""Numbers as people and spreadsheets write them: `$1,250.50`, `1.250,5`, `0.2%`, `yes`."""

from typing import Literal

import polars as pl

from rlsuite.envs.bidding.log_columns import CURRENCIES

DecimalMark = Literal[".", ","]

EITHER_MARK = r"^[1-9]\d{0,2}[.,]\d{3}$"
"""Such as 1.250, whose mark may be for decimals or for thousands."""

TRUE_WORDS = (
    "true|yes|y|t|wahr|vrai|verdadero|verdadeiro|vero|waar|sant|sann|sand|tosi|prawda|pravda|igaz|"
    "doğru|истина|ja|oui|sí|si|sì|sim|tak|да"
)
FALSE_WORDS = (
    "false|no|n|f|falsch|faux|falso|onwaar|falskt|usann|falsk|epätosi|fałsz|nepravda|hamis|"
    "yanliş|yanlış|ложь|nein|non|não|nee|nej|nei|nie|нет"
)
"""With what Excel writes for a truth value in other languages."""

_CURRENCY = rf"[a-z]{{0,2}}\p{{Sc}}|{CURRENCIES}"
_POINT_GROUPS = r"^[1-9]\d{0,2}(\.\d{3})+(,\d*)?$"
_COMMA_GROUPS = r"^[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?$"  # India groups by two
_WORDS = dict.fromkeys(TRUE_WORDS.split("|"), "1") | dict.fromkeys(FALSE_WORDS.split("|"), "0")


def _trimmed(text: pl.Series) -> pl.Series:
    """NFKC turns full-width digits and no-break spaces into plain ones."""
    return text.cast(pl.String).str.normalize("NFKC").str.strip_chars(' \t\r"').str.to_lowercase()


def clicks(text: pl.Series) -> pl.Series:
    return _trimmed(text).replace(_WORDS).str.replace(",", ".").cast(pl.Float64, strict=False)


def share(parts: pl.Series, parts_per_one: int) -> pl.Series:
    """Rounded, so that 0.45% is the same number as 0.0045."""
    return parts if parts_per_one == 1 else (parts / parts_per_one).round_sig_figs(15)


def probabilities(text: pl.Series, parts_per_one: int) -> pl.Series:
    """A value's own percent sign goes before the unit of its column."""
    text = _trimmed(text).str.replace(",", ".")
    number = text.str.replace(r"\s*%$", "").cast(pl.Float64, strict=False)
    return share(number, 100).zip_with(text.str.ends_with("%"), share(number, parts_per_one))


def digits_of_money(text: pl.Series) -> pl.Series:
    """Without the currency, and without spaces or apostrophes between thousands."""
    text = _trimmed(text).str.replace_all(rf"^({_CURRENCY})\s*|\s*({_CURRENCY})$", "")
    is_grouped = text.str.contains(r"^\d{1,3}([\s'’]\d{3})+([.,]\d*)?$")
    return text.str.replace_all(r"[\s'’]", "").zip_with(is_grouped, text)


def currencies(text: pl.Series) -> pl.Series:
    return _trimmed(text).str.extract(rf"^[^a-z]*?({_CURRENCY})[^a-z]*$")


def decimal_marks(digits: pl.Series) -> set[DecimalMark]:
    """The decimal marks that values which can be read in only one way show."""
    digits = digits.filter(~digits.str.contains(EITHER_MARK))
    marks: set[DecimalMark] = set()
    if digits.str.contains(rf"^[\d,]*\.\d+(e[-+]?\d+)?$|{_COMMA_GROUPS}").any():
        marks.add(".")
    if digits.str.contains(rf"^[\d.]*,\d+(e[-+]?\d+)?$|{_POINT_GROUPS}").any():
        marks.add(",")
    return marks


def money(digits: pl.Series, mark: DecimalMark | None) -> pl.Series:
    """`mark` settles the values that are `EITHER_MARK`. Without it they are null."""
    value = pl.col("digits")
    is_either = value.str.contains(EITHER_MARK)
    settled = value.str.replace("," if mark == "." else ".", "", literal=True)
    spelt = (
        pl.when(is_either)
        .then(settled if mark else None)
        .when(value.str.contains(_COMMA_GROUPS))
        .then(value.str.replace_all(",", "", literal=True))
        .when(value.str.contains(_POINT_GROUPS))
        .then(value.str.replace_all(".", "", literal=True))
        .otherwise(value)
    )
    number = spelt.str.replace(",", ".").cast(pl.Float64, strict=False)
    return digits.to_frame("digits").select(number).to_series()
