"""Choosing the facts to hide, so that the ranker practises on facts like the missing ones."""

from __future__ import annotations

import numpy as np

from rulellm.graph import Graph
from rulellm.graph.facts import spans
from rulellm.work import Array

_ENOUGH = 260_000  # a smaller graph gets more folds, and a larger one hides a smaller share
_MOST_FOLDS = 12


def fold_count(graph: Graph) -> int:
    return int(np.clip(round(_ENOUGH / graph.size), 1, _MOST_FOLDS))


def _pair_keys(facts: Array) -> Array:
    ends = np.sort(facts[:, [0, 2]], axis=1).astype(np.int64)
    return np.asarray(ends[:, 0] << 32 | ends[:, 1])


def draw(graph: Graph, facts: Array, valid: Array | None, rng: np.random.Generator) -> list[Array]:
    """For each fold, the rows of ``facts`` to hide."""
    keys = _pair_keys(facts)
    order = np.argsort(keys, kind="stable")
    low, high = keys[order].searchsorted(keys), keys[order].searchsorted(keys, "right")
    dense = graph.size > 10 * len(graph.entities)  # and so can spare more
    share = (0.09 if dense else 0.06) * min(1, 1.1 * _ENOUGH / len(facts))
    chance = np.full(len(facts), share)
    if valid is not None:
        # Match how often validation facts have each relation and an already linked pair.
        kinds = 2 * facts[:, 1] + (high - low > 1)
        theirs = 2 * valid[:, 1] + np.isin(_pair_keys(valid), keys)
        have, want = (np.bincount(kind, minlength=graph.steps) for kind in (kinds, theirs))
        wanted = want + 20 * have / len(facts)
        chance = np.minimum(
            0.2, (share * len(facts) * wanted / wanted.sum() / np.maximum(1, have))[kinds]
        )
    lot = rng.random(len(facts))
    folds = [np.flatnonzero((lot - i * chance) % 1 < chance) for i in range(fold_count(graph))]
    if valid is not None:
        return folds
    # Where one fact all but always comes with another (an inverse, say), they go missing together.
    fact, at = spans(low, np.minimum(high - low, 20))
    fact, twin = fact[order[at] != fact], order[at][order[at] != fact]
    link = (facts[twin, 1].astype(np.int64) * graph.steps + 2 * facts[fact, 1]) + (
        facts[fact, 0] != facts[twin, 0]
    )
    _, which, together = np.unique(link, return_inverse=True, return_counts=True)
    implied = together[which] >= 0.97 * np.bincount(facts[:, 1])[facts[twin, 1]]
    implied &= rng.random(len(facts))[fact] < 0.8
    return [np.union1d(fold, twin[implied & np.isin(fact, fold)]) for fold in folds]
