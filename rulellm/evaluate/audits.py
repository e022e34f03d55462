"""The audit, against labelled texts or texts made from the graph."""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from typing import Any

from rulellm.evaluate.summary import Outcome, run
from rulellm.readers.records import Record
from rulellm.reasoner import Reasoner

FIELDS = {"text": str, "passed": bool}
# Frames that the parser's training data does not use.
_FRAMES = ("{}.", "Our files confirm that {}.", "To sum up: {}.", "It turns out that {}.")
_SYLLABLES = "vor quil dra zem thu bex nal oth rik".split()


def make_texts(reasoner: Reasoner, count: int, seed: int) -> list[Record]:
    """True sentences, and swapped, reversed, invented and negated ones.

    A changed fact is taken to be false unless it is stated, so a true inference counts against us.
    """
    rng, graph = random.Random(seed), reasoner.graph
    labels, facts = graph.entities.labels, graph.facts()
    texts: list[Record] = []
    for _ in range(20 * count):
        head, relation, tail = facts[rng.randrange(len(facts))].tolist()
        kind = rng.choice(["true"] * 4 + ["swapped", "reversed", "invented", "negated"])
        if kind == "swapped":
            tail = int(rng.choice(graph.sources(2 * relation + 1).tolist()))
        elif kind == "reversed":
            head, tail = tail, head
        if kind in ("swapped", "reversed") and graph.has(head, relation, tail):
            continue
        other = "".join(rng.sample(_SYLLABLES, 3)).title() if kind == "invented" else labels[tail]
        clause = reasoner.knowledge.wording.sentence([labels[head]], relation, [other])
        text = ("It is not true that {}." if kind == "negated" else rng.choice(_FRAMES)).format(
            clause
        )
        texts.append({"text": text, "passed": kind == "true", "type": kind})
        if len(texts) == count:
            break
    return texts


def evaluate(reasoner: Reasoner, records: list[Record], **options: Any) -> Outcome:
    def score(record: Record) -> Record:
        audit = reasoner.audit(record["text"], record.get("question"), **options)
        verdicts = {claim.verdict for claim in audit.claims}
        worst = next(
            (v for v in ("contradicted", "unknown", "inferred", "stated") if v in verdicts),
            "no claim",
        )
        error = (
            {"false_alarm": not audit.passed} if record["passed"] else {"false_pass": audit.passed}
        )
        return error | {"verdict": worst, "audit": audit.to_dict()}

    score(records[0])  # loading the parser is not part of the latency
    figures, rows = run(records, score, ("false_pass", "false_alarm"))
    confusion: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        confusion[str(row.get("type", row["passed"]))][row["verdict"]] += 1
    return figures | {"confusion": dict(sorted(confusion.items()))}, rows
