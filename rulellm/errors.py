"""The error that bad input raises, and help with wording it."""

from __future__ import annotations

from collections.abc import Sequence


class InputError(ValueError):
    """Something the user gave cannot be used; the message names it and the cause."""


def did_you_mean(name: str, known: Sequence[str], likeness: int = 60) -> str:
    """A sentence offering the known names nearest to ``name``, or nothing."""
    from rapidfuzz import fuzz, process

    near = process.extract(
        name, known, scorer=fuzz.ratio, processor=str.casefold, limit=3, score_cutoff=likeness
    )
    names = list(dict.fromkeys(repr(match) for match, _, _ in near))
    return f" Did you mean {' or '.join(names)}?" if names else ""
