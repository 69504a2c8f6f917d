"""Breaking text into lines ourselves, because omni.ui would break "1,200" and "0.05" after the comma or the point."""

import re

from ..core.wording import unbroken

SOFT_BREAK = " \n"
_SLACK = "   "
_FRAGILE_NUMBER = re.compile(r"\d[.,]\d")
# omni.ui cannot measure text. These widths, as shares of the font's size, are a little over those of Kit's fonts.
_NARROW, _WIDE = set("iljtfrI.,:;'!|()/-° \N{NO-BREAK SPACE}"), set("mwMW%@…")
_NARROW_WIDTH, _USUAL_WIDTH, _CAPITAL_WIDTH, _WIDE_WIDTH = 0.29, 0.49, 0.54, 0.72


def has_fragile_number(text: str) -> bool:
    return bool(_FRAGILE_NUMBER.search(text))


def wrapped(text: str, width: float, font_size: float, *, is_small: bool) -> str:
    lines = "\n".join(_wrapped_line(line, width / font_size) for line in unbroken(text).split("\n")).split("\n")
    # omni.ui wraps text at its own width as it draws. In the small font, rounding would break the widest line again.
    slack = _SLACK if is_small and len(lines) > 1 else ""
    return "\n".join(line + slack for line in lines)


def _wrapped_line(line: str, room: float) -> str:
    first, *words = line.split(" ")
    pieces, used = [first], _width(first)
    for word in words:
        used += _NARROW_WIDTH + _width(word)
        if used > room:
            pieces.append(SOFT_BREAK + word)
            used = _width(word)
        else:
            pieces.append(f" {word}")
    return "".join(pieces)


def _width(word: str) -> float:
    return sum(map(_letter_width, word))


def _letter_width(letter: str) -> float:
    if letter in _NARROW:
        return _NARROW_WIDTH
    if letter in _WIDE:
        return _WIDE_WIDTH
    return _CAPITAL_WIDTH if letter.isupper() else _USUAL_WIDTH
