"""The int by which a value is ordered. A value gets one only if all of it can be read."""

import datetime
import re

INT_RANGE = range(-(2**63), 2**63)

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {"sept": 9} | {
    spelling: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for spelling in (name, name[:3])
}
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_DATES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)(?:t\d.*|,? (?:at )?\d\d?:\d\d.*)?",
        rf"{_DAY}\.? (?:of )?(?P<month>[a-z]+)\.?,? (?P<year>\d{{4}})",
        rf"(?P<month>[a-z]+)\.? {_DAY},? (?P<year>\d{{4}})",
    )
]
_NUMBER = re.compile(r"(?P<digits>-?(?:[0-9]{1,3}(?: [0-9]{3}){1,6}|[0-9]{1,19}))(?: (?P<unit>.+))?")
# After one of these, the digits are not the whole value.
_CHANGES_THE_NUMBER = re.compile(
    r"(?:hundred|thousand|[mb]illion|trillion|dozen|lakh|crore|half|quarter|third)s?|k|m|mn|bn|mil|mio|grand"
    r"|and|or|to|plus|minus|point|am|pm|bce?"
)


def numeric_mirror(attribute: str, value: str) -> int | None:
    """`YYYYMMDD` for a date, and for a whole number with or without a unit that number."""
    text = " ".join(value.lower().split())
    for form in _DATES:
        if date := form.fullmatch(text):
            return _date_number(date["year"], date["month"], date["day"])
    if attribute.endswith("_date") or attribute in ("check_in", "check_out"):
        if re.fullmatch(r"[0-9]{4}(?:[0-9]{4})?", text):
            return _date_number(text[:4], text[4:6] or "1", text[6:] or "1")
        return None
    number = _NUMBER.fullmatch(text)
    if number is None or not _is_unit(number["unit"] or ""):
        return None
    whole = int(number["digits"].replace(" ", ""))
    return whole if whole in INT_RANGE else None


def _date_number(year: str, month: str, day: str) -> int | None:
    try:
        date = datetime.date(int(year), _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None
    return date.year * 10_000 + date.month * 100 + date.day


def _is_unit(text: str) -> bool:
    words = re.findall(r"\w+", text.replace(".", ""))
    return not any(map(str.isnumeric, text)) and not any(
        word in _MONTHS or _CHANGES_THE_NUMBER.fullmatch(word) for word in words
    )
