"""Showing a value in a message without giving away an account or a name."""

import re

_LONGEST = 60


def shape(value: object) -> str:
    """Each digit as 9 and each letter as x: `GB29 1234` is `xx99 9999`."""
    return re.sub(r"\d", "9", re.sub(r"[^\W\d]", "x", str(value)[:_LONGEST]))


def shaped(value: object) -> str:
    """The words that stand for a value in a sentence."""
    return f"a value shaped like {shape(value)!r}"
