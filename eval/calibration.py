"""Expected calibration error: ``python eval/calibration.py [FOLDER]``.

Asks for the top 10 new answers of sampled entities under every relation, in both directions, so
most queries have no true answer. With a folder, its three splits together are taken as the whole
truth; without, synthetic graphs are used. Answers under 0.05 are left out, since their number
would hide any error.
"""

from __future__ import annotations

import random
import sys
from pathlib import Path

import numpy as np

from rulellm import Reasoner
from rulellm.evaluate.link import read_splits
from rulellm.evaluate.synthetic import society
from rulellm.metrics import calibration_error
from rulellm.results import Answers, Fact


def report(name: str, reasoner: Reasoner, true: set[Fact]) -> None:
    ids = reasoner.graph.entities.ids
    sample = random.Random(0).sample(ids, min(400, len(ids)))
    relations = reasoner.graph.relations.ids
    patterns = [p for e in sample for r in relations for p in ((e, r, None), (None, r, e))]
    rows = [
        (answer.confidence, (head or answer.id, relation, tail or answer.id) in true)
        for (head, relation, tail), found in zip(
            patterns, reasoner.predict_many(patterns), strict=True
        )
        if isinstance(found, Answers)
        for answer in found.answers
        if answer.confidence >= 0.05
    ]
    confidence, right = np.array(rows).T
    sure = confidence >= 0.8
    print(
        f"{name}: error {calibration_error(confidence, right):.3f} on {len(rows)} answers; "
        f"{right[sure].mean():.3f} of the {sure.sum()} confident ones are true"
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        splits = read_splits(Path(sys.argv[1]))
        truth = {row for table in splits.values() for row in table.iter_rows()}
        report(sys.argv[1], Reasoner.build(splits["train"]), truth)
    for people, hidden in () if sys.argv[1:] else ((600, 0.2), (3000, 0.1), (3000, 0.3)):
        stated, truth = society(people, hidden)
        report(f"{people} people, {hidden:.0%} hidden", Reasoner.build(stated), truth)
