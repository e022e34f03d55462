"""Agreement with people's error labels on real LLM texts, each about a few triples of its own.

``python eval/real_texts.py FILE``: JSON Lines with ``triples``, ``text`` and a list of ``errors``.
"""

from __future__ import annotations

import sys
from collections import Counter
from functools import lru_cache

from rulellm import Reasoner
from rulellm.readers.records import read_all
from rulellm.results import Fact


@lru_cache(1)
def graph(triples: tuple[Fact, ...]) -> Reasoner:
    return Reasoner.build(triples, miner="none", llm=None)


if __name__ == "__main__":
    counts: Counter[tuple[bool, bool]] = Counter()
    records = read_all(sys.argv[1], {"triples": list, "text": str, "errors": list})
    for record in sorted(records, key=lambda record: record["triples"]):
        audit = graph(tuple(map(tuple, record["triples"]))).audit(record["text"])
        clean = not record["errors"]
        counts[clean, audit.passed] += 1
        if clean != audit.passed:
            print(
                f"{record['text']!r}\n  people: {record['errors']}\n  audit: {audit.reason}",
                file=sys.stderr,
            )
    print(f"agreement {(counts[True, True] + counts[False, False]) / len(records):.3f}")
    for clean, name in ((True, "labelled clean"), (False, "labelled faulty")):
        print(f"{name}: {counts[clean, True]} pass, {counts[clean, False]} fail")
