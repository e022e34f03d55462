"""Sets of facts that a join can read."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from rulellm.graph import Graph
from rulellm.graph.facts import spans
from rulellm.reason.join import Facts, best_of, limit_rows
from rulellm.work import Array

_LOW = (1 << 31) - 1


def pair_keys(first: Array, second: Array) -> Array:
    return np.asarray(first.astype(np.int64) << 31 | second)


class Pairs:
    """The facts of one relation: sorted keys of head and tail, with a confidence each."""

    def __init__(self, keys: Array, confidence: Array) -> None:
        self.keys, self.confidence = keys, confidence

    def __len__(self) -> int:
        return len(self.keys)

    @classmethod
    def of(cls, heads: Array, tails: Array, confidence: Array) -> Pairs:
        keys = pair_keys(heads, tails)
        rows = best_of(keys, confidence)
        return cls(keys[rows], confidence[rows])

    @property
    def ends(self) -> tuple[Array, Array]:
        return self.keys >> 31, self.keys & _LOW

    @cached_property
    def _reversed(self) -> Pairs:
        return Pairs.of(*self.ends[::-1], self.confidence)

    def find(self, keys: Array) -> Array:
        """Where each key stands, or -1."""
        if not len(self):
            return np.full(len(keys), -1)
        at = np.minimum(self.keys.searchsorted(keys), len(self) - 1)
        return np.where(self.keys[at] == keys, at, -1)

    def follow(self, entities: Array, step: int, weight: Array) -> tuple[Array, Array, Array]:
        side = self._reversed if step % 2 else self
        low = entities.astype(np.int64) << 31
        start = side.keys.searchsorted(low)
        sizes = side.keys.searchsorted(low | _LOW) - start
        limit_rows(sizes.sum())
        rows, at = spans(start, sizes)
        return rows, side.keys[at] & _LOW, side.confidence[at]

    def test(self, heads: Array, relation: int, tails: Array, weight: Array) -> Array:
        at = self.find(pair_keys(heads, tails))
        return np.where(at >= 0, self.confidence[at], 0) if len(self) else np.zeros(len(at))

    def sources(self, step: int) -> Array:
        return np.unique(self.ends[step % 2])


NOTHING = Pairs(np.zeros(0, np.int64), np.zeros(0))


class Stated:
    """The graph's own facts."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._pairs: dict[int, Pairs] = {}

    def pairs(self, relation: int) -> Pairs:
        if relation not in self._pairs:
            keys = pair_keys(*self.graph.pairs(2 * relation))
            self._pairs[relation] = Pairs(keys, np.ones(len(keys)))
        return self._pairs[relation]

    def follow(self, entities: Array, step: int, weight: Array) -> tuple[Array, Array, Array]:
        limit_rows(self.graph.counts(entities, step).sum())
        rows, targets = self.graph.follow(entities, step)
        return rows, targets, np.ones(len(rows))

    def test(self, heads: Array, relation: int, tails: Array, weight: Array) -> Array:
        return self.pairs(relation).test(heads, relation, tails, weight)

    def sources(self, step: int) -> Array:
        return self.graph.sources(step)


class Union:
    """The facts of several sources; one that is in two keeps its higher confidence."""

    def __init__(self, *parts: Facts) -> None:
        self.parts = parts

    def follow(self, entities: Array, step: int, weight: Array) -> tuple[Array, Array, Array]:
        found = [part.follow(entities, step, weight) for part in self.parts]
        rows, targets, confidence = map(np.concatenate, zip(*found, strict=True))
        if sum(len(part[0]) > 0 for part in found) < 2:
            return rows, targets, confidence
        kept = best_of(pair_keys(rows, targets), confidence)
        return rows[kept], targets[kept], confidence[kept]

    def test(self, heads: Array, relation: int, tails: Array, weight: Array) -> Array:
        confidence = np.zeros(len(heads))
        for part in self.parts:
            if len(rows := np.flatnonzero(confidence < 1)):
                more = part.test(heads[rows], relation, tails[rows], weight[rows])
                confidence[rows] = np.maximum(confidence[rows], more)
        return confidence

    def sources(self, step: int) -> Array:
        return np.unique(np.concatenate([part.sources(step) for part in self.parts]))
