import pytest

from rlsuite.envs.dialogue.contacts import without_contacts

LINKS = [
    "bit.ly/abc", "t.me/jane", "youtu.be/abc", "discord.gg/x1", "forms.gle/x1", "EXAMPLE.COM",
    "jane.example.io", "example.co.uk", "example.de", "jane+x@example.org",
    "jane [at] example [dot] com",
]  # fmt: skip
PHONES = [
    "07700 900123", "07700900123", "020 7946 0958", "(020) 7946 0958", "06 12 34 56 78",
    "06.12.34.56.78", "0412 345 678", "030/901820", "0044 20 7946 0958", "+44 (0)20 7946 0958",
    "555-0134", "415–555–0134", "415\xa0555\xa00134", "1-800-555-0134", "+1 (415) 555-0134",
    "98765 43210", "138 0013 8000", "612 345 678", "(11) 91234-5678",
]  # fmt: skip
ADDRESSES = [
    "221B Baker Street, London NW1 6XE", "42 elm street", "Flat 3, 14 Acacia Gardens",
    "1600 Pennsylvania Ave NW", "7 Oak Drive, Springfield, IL 62704", "PO Box 1234",
    "Hauptstraße 12", "Berliner Str. 5a, 10115 Berlin", "Kerkstraat 3", "12 rue de Rivoli",
    "8 avenue des Champs-Élysées, 75008 Paris", "Calle de Alcalá 14", "Via Roma, 10",
]  # fmt: skip
OTHERS = [
    "ASP.NET", "Node.js/React", "fine.it is", "and/or", "3.5", "0.123456789", "10 000 000",
    "2026-03-01", "01.03.2026 10:03", "1999 2000 2001", "500-1000", "order 123456789",
    "a 5 minute drive", "2 hours down the road", "a 2 way street", "call on 2026-03-01",
]  # fmt: skip


@pytest.mark.parametrize("contact", LINKS + PHONES + ADDRESSES)
def test_a_contact_detail_is_removed_whole(contact):
    assert without_contacts(f"try {contact} today") == "try  today"


@pytest.mark.parametrize("text", OTHERS)
def test_what_only_resembles_one_stays(text):
    assert without_contacts(f"try {text} today") == f"try {text} today"


def test_any_digits_are_a_phone_number_after_words_that_say_so():
    assert without_contacts("Call me on 22 34 56 78.") == "Call me on ."
    assert without_contacts("I drew 22 34 56 78.") == "I drew 22 34 56 78."
