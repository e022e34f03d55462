"""Everything learned from a graph, and the order in which it is learned."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rulellm.graph import Graph
from rulellm.learn import embedding, holdout, paths
from rulellm.learn.completeness import missing_shares
from rulellm.learn.embedding import Embedding
from rulellm.learn.evidence import Evidence
from rulellm.learn.ranker import Practice, Ranker, practise
from rulellm.learn.signal import Signal
from rulellm.learn.text import Text
from rulellm.rules.chains import Chains
from rulellm.work import Array, Work

MINERS: dict[str, Callable[[Graph, Work], Chains]] = {
    "paths": paths.mine,
    "none": lambda graph, work: Chains.join([]),
}
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Model:
    chains: Chains
    ranker: Ranker
    missing: Array  # each relation's estimated share of unrecorded facts
    embedding: list[Embedding]  # one or none
    text: list[Text]
    mined: bool  # if not, only the user's rules may prove anything

    @property
    def signals(self) -> list[Signal]:
        return [*self.embedding, *self.text]

    def moved_to(self, graph: Graph, work: Work) -> Model:
        """The same rules and ranker for other entities under the same relations."""
        shapes = [Embedding.fit(graph, work) for _ in self.embedding]
        text = [Text.fit(graph.entities, work) for _ in self.text]
        return replace(self, embedding=shapes, text=text)


def learn(
    graph: Graph, miner: str, given: Chains, valid: Array | None, text: list[Text], work: Work
) -> Model:
    """Mine rules, add the ``given`` ones, and fit the ranker on facts hidden from both."""
    facts = graph.facts()
    folds = holdout.draw(graph, facts, valid, work.rng(10))
    graphs = [graph.with_facts(np.delete(facts, fold, axis=0)) for fold in folds]
    # With several folds the hidden facts cover the graph, so bodies come from all of it.
    found = MINERS[miner](graphs[0] if len(folds) == 1 else graph, work.share(0.25))
    found = Chains.join([given, found])
    log.debug("%d rules found", len(found))
    dense = len(graph.entities) <= embedding.MAX_ENTITIES and graph.size >= 4 * len(graph.entities)
    dense &= work.left > graph.size / 50_000  # seconds; with fewer, it would learn nothing
    parts: list[Practice] = []
    shapes: list[Embedding] = []
    practice = work.share(0.65)
    for i, (fold, rest) in enumerate(zip(folds, graphs, strict=True)):
        if (i and not practice.left) or not rest.size:
            break
        mine = practice.share(max(1 / (len(folds) - i), 0.3))
        fresh = len(folds) == 1 and not len(given)
        chains = found if fresh else paths.weigh(rest, found, mine.share(0.25))
        shapes = [Embedding.fit(rest, mine.share(0.35))] if dense and miner != "none" else []
        log.debug("fold %d prepared", i)
        evidence = Evidence(rest, chains, [*shapes, *text])
        parts += practise(evidence, graph.with_facts(facts[fold]), i, mine)
    log.debug("practised")
    chains = paths.weigh(graph, found, work.share(0.25))
    shapes = [Embedding.fit(graph, work.share(0.15), start) for start in shapes]
    missing = missing_shares(graph, chains, work.share(0.1))
    log.debug("measured")
    return Model(
        chains,
        Ranker.fit(parts, missing, len(folds) > 3, work),
        missing,
        shapes,
        text,
        miner != "none",
    )
