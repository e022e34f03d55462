"""Link prediction and triple classification on a folder of train, valid and test facts."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rulellm.graph import Graph
from rulellm.index.knowledge import Options, build
from rulellm.learn.evidence import BATCH
from rulellm.metrics import rank_metrics, realistic_rank
from rulellm.readers.tables import read_labels, read_triples
from rulellm.reason import predict
from rulellm.reason.engine import CONFIDENT, Engine
from rulellm.work import Array, Work


def read_splits(folder: Path) -> dict[str, pl.DataFrame]:
    """``valid.tsv`` may be absent."""
    names = [
        n for n in ("train", "valid", "test") if n != "valid" or (folder / "valid.tsv").exists()
    ]
    return {name: read_triples(folder / f"{name}.tsv") for name in names}


def folder_options(folder: Path, splits: dict[str, pl.DataFrame], options: Options) -> Options:
    """Default to the folder's own labels and validation facts."""
    own = folder / "labels.tsv" if (folder / "labels.tsv").exists() else None
    return replace(
        options, labels=options.labels or own, valid=options.valid or splits.get("valid")
    )


def evaluate(
    folder: Path,
    options: Options,
    split: str = "test",
    on: Path | None = None,
    labels: bool = True,
    classify: bool = False,
) -> dict[str, Any]:
    """Learn on ``folder``, and rank a split of it, or of the unseen graph in ``on``."""
    splits = read_splits(folder)
    options = folder_options(folder, splits, options)
    options = options if labels else replace(options, labels=None)
    knowledge = build(splits["train"], options, pl.concat(splits.values()))
    graph, model, work = knowledge.graph, knowledge.model, knowledge.work
    if on:
        splits = read_splits(on)
        names = read_labels(on / "labels.tsv") if model.text else None
        graph = Graph.from_table(
            splits["train"], names, graph.relations, pl.concat(splits.values())
        )
        model = model.moved_to(graph, work)
    engine = Engine(graph, model, knowledge.rules, replace(work, threads=1))
    known = graph.number(pl.concat(splits.values()))
    asked = graph.number(
        splits[split] if split in splits else read_triples((on or folder) / f"{split}.tsv")
    )
    result = rank_metrics(*ranks(engine, asked, known, work))
    if classify:
        result["accuracy"] = _accuracy(
            Engine(graph, model, knowledge.rules, work), on or folder, split
        )
    return result


def ranks(engine: Engine, asked: Array, known: Array, work: Work) -> tuple[Array, Array]:
    """The filtered rank of each fact's tail and head, and how many entities it was ranked among.

    A fact that is already in the graph ranks first; one with an unknown relation ties with all.
    """
    graph, count = engine.graph, len(engine.graph.entities)
    wanted, true = (graph.with_facts(facts[facts[:, 1] >= 0]) for facts in (asked, known))

    def run(task: tuple[int, Array], _: Work) -> list[tuple[float, int]]:
        step, subjects = task
        scored = predict.rank(engine, step, subjects, believe=False)
        keys = scored.query << 32 | scored.entity
        rows, others = true.follow(subjects, step)
        wrong = ~np.isin(keys, rows << 32 | others)
        scores = dict(zip(keys[~wrong].tolist(), scored.order[~wrong].tolist(), strict=True))
        rivals = np.split(
            scored.order[wrong], scored.query[wrong].searchsorted(np.arange(1, len(subjects)))
        )
        rows, stated = graph.follow(subjects, step)
        scores |= dict.fromkeys((rows << 32 | stated).tolist(), np.inf)
        options = count + 1 - true.counts(subjects, step)
        return [
            (
                realistic_rank(scores.get(row << 32 | answer), rivals[row], options[row]),
                options[row],
            )
            for row, answer in np.column_stack(wanted.follow(subjects, step)).tolist()
        ]

    tasks = [
        (step, wanted.sources(step)[at : at + BATCH])
        for step in range(graph.steps)
        for at in range(0, len(wanted.sources(step)), BATCH)
    ]
    results = [row for part in work.map(run, tasks, "Ranking") for row in part]
    results += [((count + 1) / 2, count)] * (2 * int((asked[:, 1] < 0).sum()))
    rank, options = np.array(results).T
    return rank, options


def _accuracy(engine: Engine, folder: Path, split: str) -> float:
    """Tell true facts from ``*_negatives.tsv``, at thresholds chosen on the validation split."""

    def judged(name: str) -> tuple[Array, Array, Array]:
        parts = [
            engine.graph.number(read_triples(folder / f"{name}{end}.tsv"))
            for end in ("", "_negatives")
        ]
        facts = np.vstack(parts)
        usable, confidence = (facts >= 0).all(1), np.zeros(len(facts))
        checks = engine.check([(h, r, t) for h, r, t in facts[usable].tolist()], CONFIDENT)
        confidence[usable] = [check.confidence for check in checks]
        return facts[:, 1], confidence, np.arange(len(facts)) < len(parts[0])

    def threshold(confidence: Array, true: Array) -> float:
        order = np.argsort(-confidence, kind="stable")
        return float(confidence[order][np.cumsum(2 * true[order] - 1).argmax()])

    relations, confidence, true = judged("valid")
    cuts = np.full(len(engine.graph.relations), threshold(confidence, true))
    for relation in np.flatnonzero(np.bincount(relations[relations >= 0]) >= 30):  # as CoDEx does
        cuts[relation] = threshold(confidence[relations == relation], true[relations == relation])
    relations, confidence, true = judged(split)
    return float(np.mean((confidence >= cuts[relations]) == true))
