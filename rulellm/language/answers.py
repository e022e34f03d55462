"""An answer's sentence, made from its proof."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from rulellm.language.wording import Wording, series
from rulellm.results import Answer, Proof, Reply
from rulellm.rules.syntax import Atom, Query

_TOLD = 3  # answers whose whole paths are put into words


def tell(wording: Wording, proofs: Sequence[Proof], grouped: bool = True) -> list[str]:
    """The proofs' facts as sentences; ``grouped``, those that differ at one end share one."""
    by_head: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for proof in {proof.fact: proof for proof in proofs}.values():
        by_head[proof.labels[0], proof.fact[1], "" if grouped else proof.fact[2]].append(
            proof.labels[2]
        )
    by_tails: dict[tuple[tuple[str, ...], str, str], list[str]] = defaultdict(list)
    for (head, relation, _), tails in by_head.items():
        by_tails[tuple(tails), relation, "" if grouped else head].append(head)
    sentences = []
    for (ends, relation, _), heads in by_tails.items():
        clause = wording.sentence(heads, wording.graph.relations.number(relation), ends)
        sentences.append(("T" + clause[1:] if not clause.startswith(heads[0]) else clause) + ".")
    return sentences


def from_proofs(wording: Wording, query: Query, answers: Sequence[Answer]) -> str:
    inferred = sum(answer.status == "inferred" for answer in answers)
    if query.count:
        return f"{len(answers)}, of which {inferred} inferred." if inferred else f"{len(answers)}."
    labels = series([answer.label for answer in answers]) + "."
    proofs = [proof for answer in answers for proof in answer.proofs]
    if len(query.body) == 1 and isinstance(query.body[0], Atom):
        text = " ".join(tell(wording, proofs))
    else:
        text = " ".join([labels, *tell(wording, proofs)]) if len(answers) <= _TOLD else labels
    return text + _caveats(answers)


def completed(reply: Reply, text: str) -> str:
    """A model's verified sentence, with the count or the answers that it left out."""
    if not reply.answers:
        return text
    if reply.value is not None:
        return f"{reply.text} {text}"
    rest = [
        answer.label for answer in reply.answers if answer.label.casefold() not in text.casefold()
    ]
    return text + (f" Also: {', '.join(rest)}." if rest else "") + _caveats(reply.answers)


def _caveats(answers: Sequence[Answer]) -> str:
    """What a sentence that gives these answers must not leave unsaid."""
    inferred = [answer for answer in answers if answer.status == "inferred"]
    text = ""
    if len(inferred) == len(answers) == 1:
        text = f" (Inferred, with confidence {inferred[0].confidence:.2f}.)"
    elif inferred:
        text = f" (Inferred: {series([a.label for a in inferred]) if len(inferred) <= 5 else len(inferred)}.)"
    return text + " (This rests on facts being absent from the graph.)" * bool(answers[0].absent)
