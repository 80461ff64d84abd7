"""Errors that are the user's to mend, and the wording that messages share."""

import difflib
from collections.abc import Iterable


class NrlError(Exception):
    """A fault that the user can mend. The message says what was found and what to do; no stack trace is shown."""


class CancelledError(NrlError):
    """The caller gave up."""

    def __init__(self, message: str = "The call was cancelled.") -> None:
        super().__init__(message)


def closest(name: str, known: Iterable[str]) -> str:
    """A sentence, with its leading space, that names the likeliest meaning of a misspelt name."""
    by_folded = {candidate.casefold(): candidate for candidate in sorted(known)}
    best = difflib.get_close_matches(name[:200].casefold(), by_folded, n=1, cutoff=0)
    return f" The closest is '{by_folded[best[0]]}'." if best else ""


def counted(count: int, noun: str) -> str:
    """'1 node', '2,708 nodes'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shown(value: object) -> str:
    """A value as a Cypher user would write it, cut short."""
    text = "null" if value is None else str(value).lower() if isinstance(value, bool) else repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def size(count: float) -> str:
    """A number of bytes, for people."""
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"
