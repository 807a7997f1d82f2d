"""Text that is not a category: spellings of a gap, and numbers or dates that were read as text."""

import re
import unicodedata
from collections.abc import Collection
from datetime import datetime, time
from typing import Any

from treecore_py.data.schema import Kind
from treecore_py.data.values import to_level

# pandas reads these as gaps and polars as text. "None" is left out: it is often an answer.
GAP_WORDS = frozenset(
    ["NA", "N/A", "n/a", "#N/A", "#NA", "#N/A N/A", "<NA>", "NULL", "null", "NaN", "nan", "-NaN", "-nan"]
)
# More distinct numbers than this are not taken for codes unless declared. The second limit is for columns
# that no file reader would have left as text by accident.
FEW_CODES, MANY_CODES = 20, 200
SAMPLE = 500

_PLAIN = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE | re.ASCII)
_WHOLE = re.compile(r"-?\d{1,400}", re.ASCII)
_ZERO_LED = re.compile(r"0\d+")
_SIGNS = r"[-+\u2212(~'$€£¥₹\s]*"
_AMOUNT = re.compile(rf"{_SIGNS}[.,]?\d+([.,'\u2019\s]\d+)*\.?([eE][+-]?\d+)?[-)%$€£¥₹\s]*")
_WITH_UNIT = re.compile(rf"{_SIGNS}\d+([.,]\d+)*\s?(?P<unit>[^\d\s.,][^\d]{{0,11}})")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s?([ap]m)?"
_DAY = "|".join(
    [
        r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}",
        r"\d{1,2}[-/.]\d{1,2}[-/.](\d{4}|\d\d)",
        rf"\d{{1,2}}(st|nd|rd|th|\.)?[-/ ]?{_MONTH}[-/ ,]*(\d{{4}}|\d\d)",
        rf"{_MONTH} \d{{1,2}}(st|nd|rd|th)?,? \d{{4}}",
    ]
)
_DATE = re.compile(rf"([a-z]{{3,9}},? )?({_DAY})([T ,]+{_CLOCK}.*)?|{_CLOCK}", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"[\W_]*|#.*|n\.?/?[ad]\.?|none|null|nil|nan|missing|unknown|not available", re.IGNORECASE
)


def gap_words(levels: Collection[Any]) -> set[str]:
    """The levels that spell a gap. Beside other codes of two capitals, "NA" is a country or a region."""
    words = {word for word in GAP_WORDS if word in levels}
    if "NA" in words and any(_is_two_capitals(level) and level != "NA" for level in levels):
        words.remove("NA")
    return words


def appearance(level: Any) -> Any:
    """One form for texts that look the same: composed or separate accents, plain or no-break spaces."""
    if not isinstance(level, str) or level.isascii():
        return level
    return unicodedata.normalize("NFC", level).replace("\u00a0", " ").replace("\u202f", " ")


def parse(text: str, kind: Kind) -> Any:
    """The value of this kind that `text` spells in the one unambiguous way. Otherwise, `text` itself."""
    if kind in ("number", "boolean"):
        if _PLAIN.fullmatch(text):
            return int(text) if _WHOLE.fullmatch(text) else float(text)
        return {"true": True, "false": False}.get(text.lower(), text)
    try:
        if kind in ("date", "datetime"):
            return to_level(datetime.fromisoformat(text))
        return to_level(time.fromisoformat(text)) if kind == "time" else text
    except ValueError:
        return text


def refuse_measurements(name: str, values: list[Any], n_rows: int) -> None:
    """Raise if the distinct `values` of an undeclared text column look like numbers or dates."""
    written = sorted(str(value) for value in values if isinstance(value, str) or to_level(value) is not None)
    texts = [text.strip() for text in written[:: len(written) // SAMPLE + 1]]
    texts = [text for text in texts if len(text) < 60 and not _PLACEHOLDER.fullmatch(text) and text != name]
    if not texts:
        return
    dates = [text for text in texts if _DATE.fullmatch(text)]
    if 2 * len(dates) > len(texts):
        raise ValueError(
            f"column {name!r} holds dates or times as text, such as {dates[0]!r}. Convert it (pandas: "
            "to_datetime; polars: str.to_datetime), or list it in categorical_features if these are labels"
        )
    if _are_measurements(texts, written, name, n_rows):
        # The best example is one that stopped the column from being read as numbers.
        example = next((text for text in written if not _PLAIN.fullmatch(text)), written[0])
        raise ValueError(
            f"column {name!r} holds numbers as text, with values such as {example!r}. Convert it to numbers "
            "(when reading a file, state its separator, decimal mark and spellings of a gap), or list it in "
            "categorical_features if these are codes"
        )


def _are_measurements(texts: list[str], written: list[str], name: str, n_rows: int) -> bool:
    amounts = [text for text in texts if _AMOUNT.fullmatch(text)]
    if 2 * len(amounts) <= len(texts):
        return _have_one_unit(texts)
    if not all(_WHOLE.fullmatch(text) for text in amounts):
        return True
    only_numbers = len(amounts) == len(texts)
    strays = (text != text.strip() or text == name or _PLACEHOLDER.fullmatch(text) for text in written)
    if only_numbers and any(strays):
        return True  # a stray cell is all that made the column text
    most = min(MANY_CODES if only_numbers else FEW_CODES, max(4, n_rows // 2))
    return len(amounts) > most and not any(_ZERO_LED.fullmatch(text) for text in amounts)


def _have_one_unit(texts: list[str]) -> bool:
    units = [match["unit"] for text in texts if (match := _WITH_UNIT.fullmatch(text))]
    most = MANY_CODES if all(text.isalnum() for text in texts) else FEW_CODES  # "12b" may well be a code
    return len(units) > max(most, 0.9 * len(texts)) and len(set(units)) == 1


def _is_two_capitals(level: Any) -> bool:
    return isinstance(level, str) and len(level) == 2 and level.isalpha() and level.isupper()
