"""The seam for evidence other than rules: a signal proposes candidates and scores them."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from rulellm.graph import Graph
from rulellm.work import Array, kernel


class Opinion(NamedTuple):
    """What a signal makes of a batch of queries."""

    proposals: list[Array]  # each has a row a query, best first, padded with -1
    score: Callable[[Array, Array], Array]  # queries and candidates to a row of features each


class Signal(Protocol):
    """A dataclass of arrays, so that an index can store it."""

    def consider(self, graph: Graph, step: int, subjects: Array) -> Opinion: ...


@kernel
def dots(left: Array, rows: Array, right: Array, columns: Array) -> Array:
    """``left[rows[i]] @ right[columns[i]]`` for every i, without copying the vectors."""
    out = np.empty(len(rows), np.float32)
    for i in range(len(rows)):
        a, b, total = left[rows[i]], right[columns[i]], np.float32(0)
        for k in range(len(a)):
            total += a[k] * b[k]
        out[i] = total
    return out
