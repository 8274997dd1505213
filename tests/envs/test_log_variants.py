"""Logs as people export them read as the clean log does, or are refused with the line."""

import gzip
import zipfile

import numpy as np
import pytest

from rlsuite.core import text_files
from rlsuite.core.errors import InputError
from rlsuite.envs.bidding.logs import Columns, read_log

HEADER = "site,click,price,pctr\n"
ROWS = ["Köln,0,950,0.01\n", "b,1,1250,0.02\n", "c,0,2400,0.015\n", "d,0,870,0.005\n"]
BODY = "".join(ROWS)
TEXT = HEADER + BODY
BARE = "0 950 0.01\n1 1250 0.02\n0 2400 0.015\n0 870 0.005\n"
CLEAN = {"click": [0, 1, 0, 0], "price": [950, 1250, 2400, 870], "pctr": [0.01, 0.02, 0.015, 0.005]}


def read(tmp_path, data, **columns):
    (tmp_path / "log.csv").write_bytes(data.encode() if isinstance(data, str) else data)
    return read_log(tmp_path / "log.csv", Columns(**columns)).to_dict(as_series=False)


def table(header, prices, pctrs, separator=";"):
    rows = zip("0100", prices.split("|"), pctrs.split(), strict=True)
    return header + "\n" + "\n".join(separator.join(row) for row in rows)


COMMAS = "0,01 0,02 0,015 0,005"
POINTS = "0.01 0.02 0.015 0.005"
PRICES = "950|1250|2400|870"
VARIANTS = {
    "Excel's Unicode text": TEXT.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "code page": table("click;price (€);pctr", "950 €|1\xa0250 €|2\xa0400 €|870 €", COMMAS).encode(
        "cp1252"
    ),
    "gzip": gzip.compress(TEXT.encode("utf-16")),
    "title with the columns' words": "Click and price report\n" + TEXT,
    "that title over bare rows": "Click and price report\nCampaign 7 2024\n" + BARE,
    "summary down": "Report,June\nClicks,1\nCost,5470\n\n" + TEXT,
    "summary across": "Impressions,Clicks,Cost\n4,1,5470\n\n" + TEXT,
    "summary over bare rows": "Clicks: 1\nCost: 5470\n\n" + BARE,
    "total": TEXT + "Total,1,5470,0.05\n",
    "total first": HEADER + "Grand total,1,5470,\n" + BODY,
    "total without a label": TEXT + ",1,5470,0.05\n",
    "mean": TEXT + 'Total,1,"5,470",0.05\nAverage,0.25,1367.5,0.0125\n',
    "subtotals": HEADER
    + "".join(ROWS[:2])
    + "Monday total,1,2200,0.03\n"
    + "".join(ROWS[2:])
    + "Tuesday total,0,3270,0.02\nTotal,1,5470,0.05\n",
    "total of bare rows": BARE + "Total 5470 0.05\n",
    "a site named Total": TEXT.replace("b,", "Total Sports,") + "Total,1,5470,0.05\n",
    "sites named total": TEXT.replace("b,", "total,").replace("d,", "total,"),
    "notes below": TEXT + "\nExported on 1 June,,,\nTotal clicks,1\n",
    "joined files": HEADER + "".join(ROWS[:1]) + "\ufeff" + HEADER + "".join(ROWS[1:]),
    "stray quotes": TEXT.replace("b,", '"big tv,').replace("d,", 'small",').replace(",", "\t"),
    "inches": TEXT.replace("b,", '5" phone,').replace("d,", '7" tablet,'),
    "line break in quotes": TEXT.replace("b,", '"two\nlines, really",'),
    "separators at the ends": HEADER + BODY.replace("\n", ",\n"),
    "empty first column": "".join("," + line for line in BARE.replace(" ", ",").splitlines(True)),
    "thousands points": table("click;price;pctr", "950|1.250|2.400|870", COMMAS),
    "thousands commas": table("click;price;pctr", "950|1,250|2,400|870", POINTS),
    "points and cents": table("click;price;pctr", "950,00|1.250,00|2.400|870", COMMAS),
    "apostrophes": table("click;price;pctr", "CHF 950|CHF 1'250|CHF 2’400.00|CHF 870", POINTS),
    "German truth values": TEXT.replace(",0,", ",FALSCH,").replace(",1,", ",WAHR,"),
    "French ones in bare rows": "FAUX 950 0.01\nVRAI 1250 0.02\nFAUX 2400 0.015\nFAUX 870 0.005",
    "Russian ones": TEXT.replace(",0,", ",ЛОЖЬ,").replace(",1,", ",ИСТИНА,"),
    "blank for no click": TEXT.replace(",0,", ",,") + ",,,\n",
    "spaces for no click, and a total": TEXT.replace(",0,", ", ,") + "Total,1,5470,0.05\n",
    "blank for no click, and in a total": TEXT.replace(",0,", ",,") + ",,5470,0.05\n",
    "full-width digits": TEXT.replace("950", "９５０"),
    "percent heading": table("click;price;pctr (%)", PRICES, "1 2 1,5 0,5"),
    "percent twice": table("click;price;pCTR %", PRICES, "1% 2% 1.5% 0.5"),
    "units": table("click;Cost [USD];pctr_percent", PRICES, "1 2 1.5 0.5"),
    "units and spaces": table("click price (CPM) pctr (‰)", PRICES, "10 20 15 5", " "),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_reads_as_the_clean_log(tmp_path, name):
    assert read(tmp_path, VARIANTS[name]) == CLEAN


def test_a_zip_and_a_code_page_that_shows_late(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        archive.writestr("log.csv", TEXT)
    assert read_log(tmp_path / "log.zip", Columns()).to_dict(as_series=False) == CLEAN
    monkeypatch.setattr(text_files, "_BLOCK", 64)
    for encoding in ("cp1251", "utf-8", "utf-16"):
        for padding in range(3):
            text = "click,price,city\n" + "0,1,a\n" * 20 + " " * padding + "0,1,Москва\n" * 30
            assert read(tmp_path, text.encode(encoding))["feature:city"][-1] == "Москва"


def test_three_decimals_stay_decimals(tmp_path):
    assert read(tmp_path, "click,price\n0,1.250\n1,3\n")["price"] == [1.25, 3]
    assert read(tmp_path, "click\tprice\n0\t1.250\n1\t2.125\n")["price"] == [1.25, 2.125]
    assert read(tmp_path, "click;price\n0;1,250\n1;0,5\n")["price"] == [1.25, 0.5]


def test_a_common_value_that_sounds_like_a_total_drops_no_auction(tmp_path):
    random = np.random.default_rng(0)
    words, prices = random.choice(["average", "total", "high"], 3000), random.integers(1, 9, 3000)
    text = "".join(f"{word},0,{price}\n" for word, price in zip(words, prices, strict=True))
    assert read(tmp_path, "view,click,price\n" + text)["price"] == prices.tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 n/a 0.1\n" + BARE, "line 1: expected the three numbers"),
        ("June\n? 20 0.1\n" + BARE, "line 2: expected the three numbers"),
        ("1 20\n" + BARE, "line 1: expected the three numbers"),
        (BARE + "0 1 250 0.1\n", "line 5: 4 fields, not 3"),
        (BARE.replace(" ", "  ") + "0 1 250 0.1\n", "line 5: 4 fields, not 3"),
        ("click,price,note,id\n0,5,a,1\n0,1,250,a,2\n", "line 3: 5 fields, not 4"),
        ("a,0,5,0.1\n" + TEXT, "line 1: this looks like an auction"),
        (TEXT + "e,,,\n" + BODY, "line 6: the click .* is missing"),
        (TEXT + "e,,7,0.1\n", "line 6: the click .* is missing"),
        ("click,price\n,5\n,6\n", "line 2: the click .* is missing"),
        ("click,price\n,5\n1,6\n?,7\n", "line 4: the click .* is '.'"),
        (TEXT + "e,0,,0.1\n", "line 6: the price .* missing. If the auction was lost"),
        (TEXT + "Total Sports,0,n/a,0.1\n" + BODY, "line 6: the price"),
        (TEXT + "Total,1,9000,0.05\n", "line 6: .* not the sum"),
        (BARE + "1 5470 0.05\n", "line 5: this row is the sum of all the others"),
        (TEXT.replace("b,", '"b\nb",') + "e,2,5,0.1\n", "line 7: the click"),
        ("click;price\n0;950\n1;1.250\n", "line 3: .* decimals or thousands"),
        ("click\tprice\n0\t950\n1\t1.250\n", "line 3: .* decimals or thousands"),
        ("click,price\n0,$5\n1,€6\n", "line 3: .* another currency"),
        ("click,price\n0,5%\n", "line 2: the price"),
        ("click,price\n0,5 6\n", "line 2: the price"),
        ("click,price,price\n0,5,6\n", "Rename one"),
        ("click,price,pctr (x1000)\n0,5,0.6\n", "may be a click prediction"),
    ],
)
def test_what_cannot_be_read_safely_names_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_features_beside_a_prediction_are_not_passed_over(tmp_path):
    with pytest.raises(InputError, match="features would not be used"):
        read(tmp_path, TEXT, features=("site",))
