"""Ranked new answers to a fact with its head, tail or relation left open."""

from __future__ import annotations

import numpy as np

from rulellm.learn.constraints import fact_along
from rulellm.reason.engine import Engine
from rulellm.reason.predictor import Scored
from rulellm.results import Answer
from rulellm.work import Array

_LIKELY = 0.5  # from here up, answers are ordered by confidence; below, by the ranker


def rank(engine: Engine, step: int, subjects: Array, believe: bool = True) -> Scored:
    """Each query's candidates, those that the user's rules derive included."""
    if not engine.rules:
        return engine.predictor.score(step, subjects, believe=believe)
    rows, targets, _ = engine.tentative.follow(subjects, step, subjects)
    scored = engine.predictor.score(
        step, subjects, np.column_stack([rows, targets]), believe=believe
    )
    ends = (subjects[scored.query], scored.entity)[:: -1 if step % 2 else 1]
    derived = engine.tentative.test(ends[0], step // 2, ends[1], scored.order)
    learned = scored.confidence if engine.model.mined else np.minimum(scored.confidence, 0.09)
    # Where there was too little to practise on, the user's rules are the best guide to order too.
    order = scored.order + (1 if engine.model.ranker.orderers else 100) * derived
    return scored._replace(order=order, confidence=np.maximum(learned, derived))


def predict_entities(engine: Engine, step: int, subjects: Array, top: int) -> list[list[Answer]]:
    scored = rank(engine, step, subjects)
    bounds = scored.query.searchsorted(np.arange(len(subjects) + 1))
    return [
        _best(engine, step, subject, scored.take(np.arange(low, high)), top)
        for subject, low, high in zip(subjects.tolist(), bounds, bounds[1:], strict=False)
    ]


def _best(engine: Engine, step: int, subject: int, scored: Scored, top: int) -> list[Answer]:
    graph, rows, facts = engine.graph, [], []
    for row in np.lexsort((-scored.order, -scored.confidence * (scored.confidence >= _LIKELY))):
        fact = fact_along(subject, step, int(scored.entity[row]))
        if scored.confidence[row] == 1 or not engine.guard.clash(*fact):
            rows.append(row)
            facts.append(fact)
        if len(rows) == top:
            break
    # Likely facts get the confidence that ``check`` gives them, from whichever end they were asked.
    wide = step != graph.narrow_step(step // 2)
    again = [
        fact
        for fact, row in zip(facts, rows, strict=True)
        if (wide and scored.confidence[row] >= _LIKELY)
        or (engine.rules and engine.tentative.derivation(*fact))
    ]
    settled = engine.support(again, 0)
    answers, ceiling = [], 1.0
    for fact, row in zip(facts, rows, strict=True):
        confidence, proofs = settled.get(fact, (float(scored.confidence[row]), []))
        proofs = proofs or engine.mined_proofs(step, subject, scored, row)
        if scored.confidence[row] < _LIKELY:
            confidence = ceiling = min(confidence, ceiling)
        entity = int(scored.entity[row])
        name, label = graph.entities.ids[entity], graph.entities.labels[entity]
        answers.append(
            Answer(name, label, "inferred" if proofs else "suggested", confidence, proofs)
        )
    return sorted(answers, key=lambda answer: -answer.confidence)


def predict_relations(engine: Engine, head: int, tail: int, top: int) -> list[Answer]:
    graph = engine.graph
    fits: Array = np.asarray(graph.overlap[0::2][:, graph.steps_of(head)].any(1))
    fits &= graph.overlap[1::2][:, graph.steps_of(tail)].any(1)
    fits[list(engine.tentative.derived)] = True
    facts = [(head, relation, tail) for relation in np.flatnonzero(fits).tolist()]
    found = engine.support((fact for fact in facts if not graph.has(*fact)), 0)
    answers: list[Answer] = []
    for fact, (confidence, proofs) in sorted(found.items(), key=lambda item: -item[1][0]):
        if len(answers) < top and (confidence == 1 or not engine.guard.clash(*fact)):
            name, label = graph.relations.ids[fact[1]], graph.relations.labels[fact[1]]
            answers.append(
                Answer(name, label, "inferred" if proofs else "suggested", confidence, proofs)
            )
    return answers
