"""Which of a log's columns holds the click, the price, the prediction and the features."""

import re
from collections.abc import Sequence

from rlsuite.core.documents import Schema
from rlsuite.core.errors import InputError, suggestion
from rlsuite.core.tables import plain

ROLES = ("click", "price", "pctr")

CURRENCIES = (
    "usd|eur|gbp|jpy|cny|rmb|inr|brl|rub|krw|cad|aud|nzd|chf|sek|nok|dkk|pln|czk|huf|try|mxn|zar|"
    "sgd|hkd|idr|uah|zł|kč|kr|руб"
)
MONEY_UNITS = rf"(in)?({CURRENCIES}|us|dollars?|euros?|cents?|fen|micros?|cpm|perimp(ression)?)*"
"""What may follow the plain name of a sum of money. All sums stay in the log's own unit."""

_NAMES = {
    "click": "click|clicks|clicked|isclick",
    "price": "payprice|payingprice|marketprice|winprice|winningprice|price|cost",
    "pctr": "pctr|predictedctr|pclick|clickprobability|theta",
}
_UNITS = {
    "click": "01|yn|yesno|flag",
    "price": MONEY_UNITS,
    "pctr": "(in)?(pct|percent|percentage|permille|bps?|01)?",
}
# Only what is known before the auction. Any other column might give the outcome away.
_REQUEST_COLUMNS = (
    *("weekday", "hour", "useragent", "region", "city", "adexchange", "domain", "slotid"),
    *("slotwidth", "slotheight", "slotvisibility", "slotformat", "slotprice", "creative"),
    *("usertag", "site", "app", "publisher", "placement", "device", "os", "browser", "country"),
    "segment",
)


class Columns(Schema):
    """The log's own names for what rlsuite needs, where they are not the usual ones."""

    click: str | None = None
    price: str | None = None
    pctr: str | None = None
    features: tuple[str, ...] | None = None
    """What to predict clicks from, where there is no `pctr`."""


def mentions_a_role(line: str, columns: Columns) -> bool:
    """A quick test that every header passes."""
    chosen = [plain(name) for name in (columns.click, columns.price, columns.pctr) if name]
    return bool(re.search("|".join([*_NAMES.values(), *chosen]), plain(line)))


def find_role(names: Sequence[str], role: str, columns: Columns) -> list[int]:
    """The positions of the names for `role`. One with a unit counts if there is none without."""
    chosen = getattr(columns, role)
    if chosen in names:
        return [index for index, name in enumerate(names) if name == chosen]
    wanted = re.escape(plain(chosen)) if chosen else _NAMES[role]
    for pattern in (wanted, f"({wanted})({_UNITS[role]})"):
        found = [index for index, name in enumerate(names) if re.fullmatch(pattern, plain(name))]
        if found:
            return found
    return []


def parts_per_one(name: str) -> int:
    """What a certainty is written as under a prediction's heading: 100 for `pctr (%)`."""
    if "%" in name or re.search("(pct|percent|percentage)$", plain(name)):
        return 100
    if "‰" in name or plain(name).endswith("permille"):
        return 1000
    return 10_000 if re.search(r"[\W_]bps?\W*$", name.lower()) else 1


def choose_roles(names: Sequence[str], columns: Columns, source: str) -> dict[str, int]:
    """The position of each role's column. Only `pctr` may be absent."""
    chosen: dict[str, int] = {}
    for role in ROLES:
        found = find_role(names, role, columns)
        if len(found) > 1:
            first, second = names[found[0]], names[found[1]]
            advice = f"Choose one, as in --column {role}=NAME."
            if first == second:
                advice = "Rename one of them."
            raise InputError(f"{source}: the {role} could be {first!r} or {second!r}. {advice}")
        if found and found[0] in chosen.values():
            raise InputError(f"{source}: {names[found[0]]!r} cannot also be the {role}.")
        if found:
            chosen[role] = found[0]
        elif role != "pctr" or columns.pctr:
            hint = suggestion(getattr(columns, role) or role, names)
            raise InputError(
                f"{source}: the header has no {role} column. "
                f"Name it with --column {role}=NAME. {hint}"
            )
    return chosen


def choose_features(
    names: Sequence[str], roles: dict[str, int], columns: Columns, source: str
) -> dict[str, int]:
    """The positions of what to predict clicks from, by `feature:` and the plain name."""
    by_plain = {plain(name): index for index, name in enumerate(names)}
    chosen = {}
    for feature in () if "pctr" in roles else columns.features or _REQUEST_COLUMNS:
        index = by_plain.get(plain(feature))
        if index in roles.values():
            raise InputError(f"{source}: {feature!r} is an outcome, so it cannot be a feature.")
        if index is not None:
            chosen[f"feature:{plain(feature)}"] = index
        elif columns.features:
            raise InputError(f"{source}: no column {feature!r}. {suggestion(feature, names)}")
    return chosen


def unused_prediction(names: Sequence[str], roles: dict[str, int], columns: Columns) -> str | None:
    """A sentence on a prediction, or on features for one, that reading the log would pass over."""
    if "pctr" in roles and columns.features:
        return f"the features would not be used, as {names[roles['pctr']]!r} predicts the clicks."
    if "pctr" in roles or columns.features:
        return None
    for name in names:
        if re.search("^pctr|pctr$|pred(icted)?(ctr|click)|(ctr|click)pred", plain(name)):
            return (
                f"{name!r} may be a click prediction. If it is a probability, name it with "
                "--column pctr=NAME. If not, remove it, or give --column features=A,B."
            )
    return None
