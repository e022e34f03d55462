"""What an index holds, and how it is made from the user's files."""

from __future__ import annotations

import logging
import os
import time
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from rulellm.errors import InputError, did_you_mean
from rulellm.graph import Graph
from rulellm.index.search import Search
from rulellm.language.wording import Wording
from rulellm.learn import paths, text
from rulellm.learn.embedding import Embedding
from rulellm.learn.evidence import Evidence
from rulellm.learn.model import MINERS, Model, learn
from rulellm.readers.tables import TRIPLES, Source, read_labels, read_text, read_triples
from rulellm.reason.measure import measure_given, refuted, strongest
from rulellm.reason.sources import Stated
from rulellm.rules.formats import read_rules
from rulellm.rules.shapes import chains_of, mined_rule
from rulellm.rules.syntax import Atom, Rule, walk
from rulellm.work import Array, Work

PathLike = str | os.PathLike[str]
_INDEXED_RULES = 1500  # the best of each relation, up to about this many in all
_INDEXED_NAMES = 15_000  # the best connected
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    """The options of ``rulellm build``."""

    labels: PathLike | None = None
    rules: PathLike | None = None
    valid: Source | None = None
    miner: str = "paths"
    seconds: float | None = None
    seed: int = 0
    threads: int | None = None

    def __post_init__(self) -> None:
        if self.miner not in MINERS:
            raise InputError(f"No miner {self.miner!r}; there are {', '.join(MINERS)}.")
        if self.seconds is not None and not self.seconds > 0:
            raise InputError("--seconds must be more than 0.")
        if self.seed < 0 or (self.threads is not None and self.threads < 1):
            raise InputError("--seed must be at least 0, and --threads at least 1.")

    def work(self) -> Work:
        return Work(self.seed, self.threads) if self.threads else Work(self.seed)


@dataclass
class Knowledge:
    graph: Graph
    model: Model
    rules: list[Rule]  # the user's, with weights revised by the graph
    lessons: list[dict[str, str]] = field(default_factory=list)
    searches: dict[str, Search] = field(default_factory=dict)
    work: Work = field(default_factory=Work)

    @cached_property
    def wording(self) -> Wording:
        return Wording(self.graph)

    def rule(self, number: int) -> Rule:
        """The user's rules come first, then the mined ones."""
        if number < len(self.rules):
            return self.rules[number]
        chains, at = self.model.chains, number - len(self.rules)
        return mined_rule(
            self.graph.relations, chains.head[at], chains.body[at], float(chains.weight[at].max())
        )

    def not_given(self, mined: Array) -> Array:
        """Those of these mined rules that the user did not supply too."""
        chains, given = self.model.chains, chains_of(self.rules, self.graph.relations)
        own = set(map(bytes, np.column_stack([given.head, given.body])))
        rows = np.column_stack([chains.head, chains.body])[mined] if own else ()
        return mined[[bytes(row) not in own for row in rows]] if len(rows) else mined

    def search(self, kind: str) -> Search:
        """The FAISS index of "names", "relations" or "rules"; made when first needed, or saved."""
        if kind not in self.searches:
            if kind == "names":
                degree = np.diff(self.graph.edges.start[self.graph.edges.groups])
                items = np.argsort(-degree, kind="stable")[:_INDEXED_NAMES]
                texts = [self.graph.entities.labels[i] for i in items]
            elif kind == "relations":
                items, texts = np.arange(len(self.graph.relations)), self.wording.phrases
            else:
                items = self._indexed_rules()
                texts = [self._rule_text(self.rule(number)) for number in items]
            self.searches[kind] = Search.build(items, texts, self.work, f"Indexing {kind}")
        return self.searches[kind]

    def _rule_text(self, rule: Rule) -> str:
        """A rule is about what it concludes, so that comes first, and twice."""
        topic = (
            self.wording.phrases[self.graph.relations.number(rule.head.relation)]
            if rule.head
            else ""
        )
        return f"{topic}: {topic}. {self.wording.rule(rule)}"

    def _indexed_rules(self) -> Array:
        chains = self.model.chains
        order = self.not_given(strongest(self.graph, chains)[0][: len(chains) * self.model.mined])
        order = order[np.argsort(chains.head[order], kind="stable")]
        place = np.arange(len(order)) - chains.head[order].searchsorted(chains.head[order])
        best = order[place < np.clip(_INDEXED_RULES // len(self.graph.relations), 5, 40)]
        return np.concatenate([np.arange(len(self.rules))[:_INDEXED_RULES], best + len(self.rules)])


def build(source: Source, options: Options, unused: pl.DataFrame | None = None) -> Knowledge:
    """Learn from the source's facts. The names in ``unused`` are numbered too; its facts are not used."""
    table = read_triples(source)
    labels = read_labels(options.labels) if options.labels else None
    valid = None if options.valid is None else read_triples(options.valid)
    rules = _read_rules(options.rules, table) if options.rules else []
    heads = [rule.head for _, rule in rules if rule.head]
    names = [
        [t if isinstance(t, str) else None for t in (h.left, h.relation, h.right)] for h in heads
    ]
    concluded = pl.DataFrame(names, dict.fromkeys(TRIPLES, pl.String), orient="row")
    graph = Graph.from_table(
        table, labels, unused=pl.concat([concluded, *([] if unused is None else [unused])])
    )
    given = _reviewed(graph, rules, options.rules)
    steering = None
    if valid is not None:
        steering = graph.number(valid)
        steering = steering[(steering >= 0).all(1)]
        if not len(steering):
            raise InputError(
                "None of the --valid facts is about the graph's entities and relations."
            )
    work = options.work()
    reading = options.miner != "none" and text.worthwhile(graph)
    texts = [text.Text.fit(graph.entities, work)] if reading else []
    if options.seconds:
        _compile(work)
    timed = replace(
        work, deadline=time.monotonic() + (options.seconds or np.inf), stop=type(work.stop)()
    )
    with timed.interruptible():
        model = learn(
            graph, options.miner, chains_of(given, graph.relations), steering, texts, timed
        )
    if timed.stop.is_set():
        log.warning("Interrupted: keeping the %d rules found so far.", len(model.chains))
    return Knowledge(graph, model, given, work=work)


def _compile(work: Work) -> None:
    """Run the kernels once on a toy graph, so that compiling them is not charged to the deadline."""
    toy = Graph.from_table(read_triples((a, r, b) for a in "abc" for r in "pq" for b in "bcd"))
    chains = paths.mine(toy, work)
    Evidence(toy, chains, [Embedding.fit(toy, work)]).gather(
        0, np.zeros(1, int), np.array([[0, 0]])
    )


def _read_rules(path: PathLike, table: pl.DataFrame) -> list[tuple[int, Rule]]:
    relations = table["relation"].unique().sort().to_list()
    text = read_text(path)
    try:
        rules = read_rules(text, {*relations, *table["head"].unique(), *table["tail"].unique()})
    except InputError as error:
        raise InputError(f"{path}, {error}") from None
    if not rules:
        raise InputError(f"{path}: there are no rules in it.")
    stated = set(relations)
    known = stated | {rule.head.relation for _, rule in rules if rule.head}
    for line, rule in rules:
        for atom in walk(rule.body):
            if isinstance(atom, Atom) and atom.relation not in known:
                hint = did_you_mean(atom.relation, sorted(known))
                raise InputError(
                    f"{path}, line {line}: the graph has no relation {atom.relation!r}.{hint}"
                )
        if rule.head and rule.head.relation not in stated:
            stated.add(rule.head.relation)
            hint = did_you_mean(rule.head.relation, relations)
            log.warning(
                "%s, line %d: %r is a new relation.%s", path, line, rule.head.relation, hint
            )
    return rules


def _reviewed(graph: Graph, rules: list[tuple[int, Rule]], path: PathLike | None) -> list[Rule]:
    """Measure the user's rules, and report those that the graph speaks against."""
    stated, reviewed, reported = Stated(graph), [], 0
    for line, rule in rules:
        measured = measure_given(stated, rule)
        reviewed.append(measured.rule)
        if refuted(measured) and (reported := reported + 1) <= 20:
            wrong = measured.pca_body_size - measured.support
            finding = (
                f"mostly refutes this rule ({wrong} counter-examples, "
                f"{measured.support} in support)"
            )
            examples = "; ".join(" ".join(fact) for fact in measured.counter_examples)
            log.warning(
                "%s, line %d: the graph %s: %s For example: %s.",
                path, line, finding if rule.head else "breaks this constraint", rule, examples,
            )  # fmt: skip
    if reported > 20:
        log.warning("%d more rules are refuted; `rulellm rules --json` lists them.", reported - 20)
    return reviewed
