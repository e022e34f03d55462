"""Swap one end of 1% of a graph's facts for another of its kind, and see if they are suspected.

``python eval/suspects.py GRAPH``
"""

from __future__ import annotations

import random
import sys
from collections import defaultdict

import numpy as np

from rulellm import Reasoner
from rulellm.metrics import average_precision
from rulellm.readers.tables import read_triples

if __name__ == "__main__":
    rng, facts = random.Random(0), read_triples(sys.argv[1]).rows()
    true, by_relation = set(facts), defaultdict(list)
    for fact in facts:
        by_relation[fact[1]].append(fact)
    for at in rng.sample(range(len(facts)), len(facts) // 100):
        (head, relation, tail), other = facts[at], rng.choice(by_relation[facts[at][1]])
        facts[at] = rng.choice([(other[0], relation, tail), (head, relation, other[2])])
    suspects = Reasoner.build(facts).suspects(len(facts))
    wrong = np.array([fact not in true for fact, _ in suspects])
    area = average_precision(np.array([doubt for _, doubt in suspects]), wrong)
    tops = ", ".join(f"{wrong[:k].mean():.2f} at {k}" for k in (20, 100, int(wrong.sum())))
    print(f"precision {tops}; AUC-PR {area:.3f}; chance {wrong.mean():.4f}")
