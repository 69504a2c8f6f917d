"""Pieces of messages."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"
_PATH = re.compile(r"(?<![\w/.:])/?\w+(?:/\w+){2,}")
# The spaces within "5 m", "0.5 to 8 m", "3 × 4" and "1,200 points".
_WITHIN_NUMBER = re.compile(r"(?<=[\d°%]) (?:to|×) (?=-?\d)|(?<=\d) (?=(?:[cmk]?m²?|[mµn]?s|k?Hz|points?|rays?)\b)")
# How a message names a Python argument: `like=`, `force=True`, or with its function, `mapped_urls(folders=)`.
_ARGUMENT = r"`(?P<call>\w+\()?(?P<name>[a-z_]+)=(?P<value>[^`\n]*?)(?(call)\))`"
_CALL = r"`(\w+)\([a-z_]+=[^`\n]*\)`"
_QUOTED = r"(?<!\w)'[^'\n]*'(?!\w)"  # how a message repeats a user's text


def reword_arguments(message: str, reword: Callable[[str, str], str | None], keep: Iterable[str] = ()) -> str:
    """The message with `reword(name, value)` in place of each Python argument that it names, unless that is None.

    Quoted text and the texts in `keep` are the user's own, and stay as they are.
    """
    own = [re.escape(text) for text in keep if re.search(_ARGUMENT, text)]
    return re.sub(
        "|".join([*own, _QUOTED, _ARGUMENT]),
        lambda found: (found["name"] and reword(found["name"], found["value"])) or found[0],
        message,
    )


def in_plain_words(message: str) -> str:
    """For a window, where there are no arguments: `floor_m=` becomes "floor", and `force=True` becomes "force"."""

    def label(name: str, value: str) -> str:
        words = [without_unit(name).replace("_", " "), "" if value == "True" else bare_value(value)]
        return f'"{" ".join(words).strip()}"'

    return reword_arguments(re.sub(_CALL, r"\1 in a script", message), label)


def without_unit(name: str) -> str:
    return re.sub(r"_(m|deg|s|m_s|per_s)$", "", name)


def bare_value(value: str) -> str:
    """A Python value as a user would type it: `{"unit": "g"}` becomes unit=g."""
    return re.sub(r"""["'{}\[\]() ]""", "", value.replace(": ", "="))


def counted(count: int, noun: str) -> str:
    """Such as "1 frame" or "1,200 frames"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def some_named(names: Sequence[object], most: int = 3, separator: str = ", ") -> str:
    """Such as "a, b, c and 1,200 more"."""
    return separator.join(map(str, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def rounded(value: float, places: int) -> str:
    """The number without trailing zeros, and never as "-0"."""
    return f"{round(value, places) + 0.0:g}"


def percent(share: float) -> str:
    """A share above 0, in which a little is never rounded to nothing, nor nearly all to all."""
    return f"{min(share, 0.999) if share < 1 else share:.1%}" if share >= 0.0005 else "under 0.1%"


def brief(value: Any, length: int = 40) -> str:
    """A value from a file, on one line and short enough for a message."""
    text = str(value)
    shown = "".join(letter if letter.isprintable() else " " for letter in text[:length])
    return f"{shown}…" if len(text) > length else shown


def short_path(path: str, length: int = 48) -> str:
    """A prim's path in at most `length` letters. It keeps the end, which names the prim."""
    if len(path) <= length:
        return path
    end = path[1 - length :]
    return f"…{end[end.index('/') :] if '/' in end else end}"


def with_short_paths(text: str, length: int = 48) -> str:
    return _PATH.sub(lambda found: short_path(found[0], length), text)


def unbroken(text: str) -> str:
    """The text with no-break spaces where a new line would part a number from its unit, or a range's two ends."""
    return _WITHIN_NUMBER.sub(lambda found: found[0].replace(" ", NO_BREAK_SPACE), text)
