"""What the evaluations share: sampling examples, and averaging their scores by type."""

from __future__ import annotations

import random
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

from rulellm.readers.records import Record
from rulellm.work import progress

Outcome = tuple[dict[str, Any], list[Record]]  # the figures, and a record for each example


def sample(records: list[Record], count: int | None, seed: int) -> list[Record]:
    return (
        records
        if count is None or count >= len(records)
        else random.Random(seed).sample(records, count)
    )


def run(
    records: Sequence[Record], score: Callable[[Record], Record], figures: Sequence[str]
) -> Outcome:
    """Score and time each example. A figure is the mean over the examples that have it."""
    scored = []
    with progress(len(records), "Evaluating") as bar:
        for record in records:
            start = perf_counter()
            result = score(record)
            scored.append(record | {"ms": 1000 * (perf_counter() - start)} | result)
            bar.update()

    def means(rows: list[Record]) -> dict[str, Any]:
        columns = {name: [row[name] for row in rows if name in row] for name in figures}
        averages = {name: round(statistics.fmean(v), 4) for name, v in columns.items() if v}
        return averages | {
            "median_ms": round(statistics.median(r["ms"] for r in rows), 1),
            "examples": len(rows),
        }

    by_type = defaultdict(list)
    for row in scored:
        by_type[str(row.get("type", "all"))].append(row)
    return means(scored) | {
        "types": {name: means(by_type[name]) for name in sorted(by_type)}
    }, scored
