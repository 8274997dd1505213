"""Links, email addresses, phone numbers and street addresses in a text."""

import re

_HOST = r"\b(?:[\w-]{1,63}\.){1,5}"
_LINK = rf"""(?:https?://|\bwww\.)\S+
    | (?<!\S)[^\s@]{{1,64}}@[\w-]+\.\S+
    | \b[\w.+-]{{1,64}}\ ?[\[(]at[\])]\ ?[\w-]{{1,63}}(?:(?:\.|\ ?[\[(]dot[\])]\ ?)\w+)+
    | (?!(?:asp|ado|vb)\.net\b(?!/\S*[-./]\w)){_HOST}(?:
        (?:com|org|net|edu|gov|io)\b\S*
        # Other endings need a path, or must be no word: people leave out the space in "fine.it is".
        | (?-i:(?!js|py)[a-z]{{2}}|link|page|site|blog|shop|store|online|social|chat|gle)/\w\S*
        | (?-i:info|biz|app|dev|xyz|ai|co|tv|eu|uk|de|fr|nl|ch|ru|ca|au|nz|jp|cn|br)\b(?!['’-])\S*
    )"""

_GAP = r"[\s.‐-―−-]"
_DASH = r"[‐-―−-]"
_DATE = r"\d\d?[./-]\d\d?[./-](?:19|20)\d\d\b|\d{4}-\d\d-\d\d\b"
_PHONE = rf"""\+\d(?:[()\d]|{_GAP}){{7,20}}\d
    | (?:\b1{_GAP}?)?(?:\(\d{{3}}\)|\b\d{{3}}){_GAP}?\d{{3}}{_GAP}?\d{{4}}\b
    | (?<![\w.,:$€£])(?:
        # Most countries begin with 0. A date, or a string of bits, may too.
        (?!{_DATE}|[01]{{8}})\(?0\d(?:[)/]?(?:\ -\ |{_GAP})?\d){{7,13}}
        | (?:1[3-9]\d{_GAP}?|\(\d\d\)\ ?9?)\d{{4}}{_GAP}?\d{{4}}
        | [6-9]\d{{4}}{_GAP}\d{{5}}
        | [6-9]\d\d(?:{_GAP}(?!000)\d{{3}}){{2}}
        # A local number, but not a range such as 500-1000.
        | (?!\d\d[05]{_DASH}[12]\d[05]0)[2-9]\d\d{_DASH}\d{{4}}
    )\b"""
# Any other seven digits are a phone number only where the words before them say so.
_ANNOUNCED_PHONE = rf"""(?P<kept>
        \b(?:(?:tele|cell)?phone|tel|mobile|cell|fax|whatsapp|call|ring|dial|text|my\ number)
        (?:[\s.:]{{1,3}}(?:me|us|him|her|on|at|is|number|no)){{0,3}}[\s.:]{{1,3}}
    )(?!{_DATE})\(?\d(?:\)?{_GAP}?\d){{6,14}}\b"""

_NAME = r"(?-i:[A-ZÀ-Þ])[\w'’-]{0,30}"
_HOUSE = r"\d{1,5}(?-i:[A-Za-z])?\b"
_PARTICLES = r"(?:(?:de|du|des|la|le|del|della|di|da|do|dos)\ |[dl]['’]){0,2}"
# These follow a number in "2 hours down the road" and "a 2 way street".
_NO_NAME = (
    "(?:the|an?|my|y?our|his|her|their|this|that|of|on|in|at|to|by|for|from|and|or|up|down|off|is|"
    "was|with|way|lane|mph|[ap]m|(?:year|month|week|day|hour|minute|min|mile|km|block|time)s?)"
)
_STREET = rf"""\b{_HOUSE}\ (?:
        (?-i:[A-Z0-9][\w'’]*\ ){{1,3}}(?:street|st|avenue|ave|road|rd|boulevard|blvd|lane)
        | (?:{_NAME}\ ){{1,3}}
          (?-i:Drive|Dr|Court|Ct|Place|Way|Square|Terrace|Close|Crescent|Gardens|Parkway|Highway|Ln)
        | (?:(?!{_NO_NAME}\ )[a-z]{{1,30}}\ ){{1,2}}(?:street|st|avenue|ave|road|rd|blvd|lane)
    )\b(?!\ trip)(?:\ (?-i:[NS][EW])\b)?
    | \b(?:\w{{2,30}}|{_NAME}[ -])(?:stra(?:ß|ss)e|str\.|gasse|platz|allee|weg|straat|laan|gatan)
      \ {_HOUSE}
    | \b{_HOUSE}(?:\ bis)?,?\ (?:
        rue\ {_PARTICLES}[\w-]+ | (?:avenue|boulevard|allée|chemin|quai)\ {_PARTICLES}{_NAME}
    )(?:\ {_NAME}){{0,2}}
    | \b(?:calle|avenida|rua|piazza|(?-i:Via))\ {_PARTICLES}{_NAME}(?:\ {_NAME}){{0,2}},?\ {_HOUSE}
    | \bp\.?\ ?o\.?\ box\ \d+"""
_FLAT = r"\b(?:flat|apt\.?|apartment|suite|unit)\ \#?\d{1,5}[a-z]?\b"
_BRITISH_POSTCODE = r"\b(?-i:[A-Z]{1,2}\d[A-Z\d]?\ \d[ABD-HJLNP-UW-Z]{2})\b"
_TOWN = rf"""(?:,?\ {_NAME}){{0,3}},?\ (?:{_BRITISH_POSTCODE}|(?-i:[A-Z]{{2,3}})\ \d{{4,5}}\b)
    | ,?\ \d{{4,5}}\ {_NAME}"""
_ADDRESS = rf"(?:{_FLAT},?\ )?(?:{_STREET})(?:,?\ {_FLAT})?(?:{_TOWN})?"

_LINKS = re.compile(_LINK, re.IGNORECASE | re.VERBOSE)
_NUMBERED = re.compile(f"{_PHONE}|{_ADDRESS}", re.IGNORECASE | re.VERBOSE)
_ANNOUNCED = re.compile(_ANNOUNCED_PHONE, re.IGNORECASE | re.VERBOSE)
# Most turns have neither, and are spared the slower patterns.
_MAY_HOLD_LINK = re.compile(r"[@/]|\.\w|[\[(]at[\])]", re.IGNORECASE)
_DIGIT = re.compile(r"\d")


def without_contacts(text: str) -> str:
    if _MAY_HOLD_LINK.search(text):
        text = _LINKS.sub("", text)
    if _DIGIT.search(text):
        text = _ANNOUNCED.sub(r"\g<kept>", _NUMBERED.sub("", text))
    return text
