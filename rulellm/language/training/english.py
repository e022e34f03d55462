"""Just enough English inflection to recombine the lexicon's phrases. Slips only add noise."""

from __future__ import annotations

import re

_AUXILIARIES = ("is", "was", "can", "will", "must", "may")
_PLURAL = {"is": "are", "was": "were", "has": "have"}
_PERFECT = re.compile(r"ha[sd] (been|\w+ed|won|got|made|taken|written|held|given|done|gone)\b")
PREPOSITION = re.compile(r" (in|at|on|to|from|for|with|by|of|under|into) \{\}$")


def plural(noun: str) -> str:
    if "/" in noun:
        return noun.split("/")[1]
    if re.search(r"[^aeiou]y$", noun):
        return noun[:-1] + "ies"
    return noun + ("es" if re.search(r"(s|x|ch|sh)$", noun) else "s")


def singular(noun: str) -> str:
    return noun.split("/")[0]


def _parts(phrase: str) -> tuple[str, str, str]:
    """A verb phrase's finite verb, its base form, and the rest with its leading space."""
    verb, space, rest = phrase.partition(" ")
    finite, _, base = verb.partition("/")
    if not base:
        base = {"has": "have", "had": "have"}.get(finite) or re.sub(
            r"(?<=[^aeiou])ies$", "y", finite
        )
        base = re.sub(r"(?<=ss|ch|sh|go|do)es$|(?<=x)es$|s$", "", base)
    return finite, base, space + rest


def finite(phrase: str, many: bool = False) -> str:
    verb, base, rest = _parts(phrase)
    if many:
        verb = _PLURAL.get(verb, base if verb.endswith("s") else verb)
    return verb + rest


def auxiliary(phrase: str, many: bool = False) -> tuple[str, str]:
    """The word that a question or a denial moves, and what is left: "did", "write {}"."""
    verb, base, rest = _parts(phrase)
    if verb in _AUXILIARIES or _PERFECT.match(phrase):
        return _PLURAL.get(verb, verb) if many else verb, rest.strip()
    return "did" if not verb.endswith("s") else "do" if many else "does", base + rest


def participle(phrase: str) -> str:
    """The phrase as it follows a noun: "written by {}", "owning {}"."""
    verb, base, rest = _parts(phrase)
    if verb in ("is", "was"):
        return rest.strip()
    if base == "have" and not _PERFECT.match(phrase):
        return "with" + rest
    return re.sub(r"(?<=[^e])e$", "", base) + "ing" + rest


def other_tense(phrase: str) -> str:
    verb, base, rest = _parts(phrase)
    if verb in _AUXILIARIES or base == "have":
        return {"is": "was", "was": "is", "has": "had", "had": "has"}.get(verb, verb) + rest
    if verb.endswith("s"):
        return f"{base.removesuffix('e')}ed/{base}{rest}"
    return f"has {verb}{rest}" if verb.endswith("ed") else plural(base) + rest
