"""A small network over features and a step. It is plain NumPy, so that answering needs no torch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rulellm.graph.facts import spans
from rulellm.work import Array, Work

# The gradient of a loss, from a batch's outputs, its rows, and each row's group within the batch.
Loss = Callable[[Array, Array, Array], Array]
_DECAY = 0.1


@dataclass(frozen=True)
class Network:
    """Two hidden layers and a direct linear term; the step shifts the first layer and that term."""

    mean: Array
    scale: Array
    first: Array  # features to hidden units, and to the direct term in the last column
    shift: Array  # by step, after a shared row
    second: Array
    bias: Array
    out: Array

    def __call__(self, features: Array, step: Array | int) -> Array:
        return self._forward((features - self.mean) * self.scale, step)[0]

    def _forward(self, x: Array, step: Array | int) -> tuple[Array, Array, Array]:
        hidden = x @ self.first
        hidden += self.shift[0] + self.shift[step + 1]
        direct = hidden[:, -1].copy()
        np.maximum(hidden, 0, out=hidden)
        deeper = hidden @ self.second
        deeper += self.bias
        np.maximum(deeper, 0, out=deeper)
        return deeper @ self.out + direct, hidden, deeper

    def gradients(self, x: Array, step: Array, loss: Callable[[Array], Array]) -> list[Array]:
        """Backpropagate; ``x`` is already standardised."""
        output, hidden, deeper = self._forward(x, step)
        error = loss(output).astype(np.float32)
        by_deeper = error[:, None] * self.out
        by_deeper *= deeper > 0
        by_hidden = by_deeper @ self.second.T
        by_hidden *= hidden > 0
        by_hidden[:, -1] += error
        from scipy.sparse import csc_array

        member = (np.ones(len(x), np.float32), step + 1, np.arange(len(x) + 1))
        by_shift = csc_array(member, shape=(len(self.shift), len(x))) @ by_hidden
        by_shift[0] = by_shift.sum(0)
        ones = np.ones(len(x), np.float32)
        return [x.T @ by_hidden, by_shift, hidden.T @ by_deeper, ones @ by_deeper, error @ deeper]

    @classmethod
    def fit(
        cls,
        features: Array,
        step: Array,
        steps: int,
        groups: tuple[Array, Array],
        loss: Loss,
        shape: tuple[int, int, int],
        rng: np.random.Generator,
        work: Work,
    ) -> Network:
        """Train with AdamW on batches of whole groups; ``groups`` are their first rows and sizes.

        ``shape`` gives the hidden units, the groups in a batch, and the number of updates.
        """
        width, batch, updates = shape
        sample = features[:: len(features) // 50_000 + 1].astype(np.float32)

        def random(rows: int, columns: int) -> Array:
            return (rng.standard_normal((rows, columns)) / np.sqrt(rows)).astype(np.float32)

        weights = [random(features.shape[1], width), np.zeros((steps + 1, width), np.float32)]
        weights += [random(width, 32), np.zeros(32, np.float32), np.zeros(32, np.float32)]
        weights[0][:, -1] = 0
        network = cls(sample.mean(0), 1 / (sample.std(0) + np.float32(0.05)), *weights)
        speeds, squares = ([np.zeros_like(w) for w in weights] for _ in range(2))
        allowed = work.left
        for update in range(1, updates + 1):
            # The rate falls to zero at whichever comes first, the last update or the deadline.
            left = min(1 - (update - 1) / updates, work.left / allowed if 0 < allowed < 1e9 else 1)
            if not work.left and update > 30:
                break
            drawn = rng.integers(len(groups[0]), size=batch)
            group, rows = spans(groups[0][drawn], groups[1][drawn])
            x = features[rows].astype(np.float32)
            x -= network.mean
            x *= network.scale
            gradients = network.gradients(x, step[rows], lambda y: loss(y, rows, group))
            rate = np.float32(0.01 * max(left, 0.02) * min(1, update / 20))
            for w, g, speed, square in zip(weights, gradients, speeds, squares, strict=True):
                speed += 0.1 * (g - speed)
                square += max(0.01, 1 / update) * (g * g - square)
                w -= rate * (speed / (np.sqrt(square) + 1e-6) + _DECAY * w)
        return network
