"""Reading a sentence: a best-first search for the programs that fit its words and the graph."""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np
import torch

from rulellm.language import network
from rulellm.language.direction import is_tail, root
from rulellm.language.lessons import Lesson, of_kind
from rulellm.language.linker import STOP_WORDS, Linker, Span
from rulellm.language.network import MAX_STEPS, Piece
from rulellm.language.program import ARITY, COMPARISONS, Node, trees
from rulellm.language.wording import Wording, humanise
from rulellm.work import Array

MAX_WORDS = 150  # in one sentence
_SCHEMA = 28  # relations shown to the parser at once
_EXPANSIONS = 120
# What a reading loses, in log-odds, for a step that its entities are not the kind to have. A claim
# loses less: a reversed claim must be found false, not turned round.
_MISFIT = {"question": 4.0, "statement": 1.5}
_EMPTY = 0.7  # and what a question's reading loses for leading nowhere
_UNREAD = 1.5  # and for each word that names a relation which it does not use
_FRONTIER = 50


@dataclass(frozen=True)
class Reading:
    trees: list[Node]  # steps are the graph's; none if the parser gave up
    probability: float


@dataclass(frozen=True)
class Parse:
    spans: list[Span]
    mentions: list[Span]
    readings: list[Reading]  # best first
    echoed: set[int]  # the relations whose own words the sentence uses
    unsupported: Array  # for each span, the chance that the graph cannot express it


class _Set(NamedTuple):
    """What the search knows of a set on the stack."""

    fits: Array  # which steps its members are the kind to have
    members: Array | None  # a sample, where the search tracks them
    last: str


class _State(NamedTuple):
    cost: float
    order: int
    program: tuple[int, ...]
    stack: tuple[_Set, ...]


class Parser:
    """``similar`` ranks the relations by their likeness to a text; only large schemas need it."""

    def __init__(
        self, wording: Wording, lessons: Sequence[Lesson], similar: Callable[[str], Array]
    ) -> None:
        self.graph, self._similar = (graph := wording.graph), similar
        self.reader, self.network = network.load()
        self.labels = [(2 * r, phrase) for r, phrase in enumerate(wording.phrases)]
        self.labels += [(2 * r, humanise(alias)) for r, alias in graph.relations.aliases]
        for back, kind in enumerate(("relations", "inverses")):
            taught = of_kind(lessons, kind)
            self.labels += [(2 * graph.relations.number(r) + back, humanise(a)) for a, r in taught]
        names = [(graph.entities.number(e), alias) for alias, e in of_kind(lessons, "entities")]
        words = {word for _, phrase in self.labels for word in phrase.split()}
        self._by_root: dict[str, set[int]] = {}
        for step, phrase in self.labels:
            for word in set(phrase.split()) - STOP_WORDS:
                self._by_root.setdefault(root(word), set()).add(step // 2)
        self.linker = Linker(graph, names, self.reader.vocabulary, words)

    @cached_property
    def kindred(self) -> Array:
        """Whether an entity that has one step is the kind to have another."""
        overlap = self.graph.overlap
        sizes = overlap.diagonal()
        near = overlap > 0.05 * np.minimum(sizes[:, None], sizes)
        usual = (overlap > 0.3 * sizes[:, None]).astype(np.float32)
        return np.asarray(near | (usual @ usual.T > 0) | (sizes == 0) | (sizes == 0)[:, None])

    def fits(self, entities: Sequence[int]) -> Array:
        steps = np.concatenate([self.graph.steps_of(e) for e in entities])
        return np.asarray(self.kindred[steps].any(0))

    def _mention_set(self, span: Span) -> _Set:
        if span.value is None:
            return _Set(self.fits(span.entities), np.array(span.entities), "mention")
        return _Set(self._valued, None, "value")

    @cached_property
    def _valued(self) -> Array:
        """The steps that start from a number or a date."""
        return np.array(
            [
                s % 2 and self.graph.literal_kind(s // 2) is not None
                for s in range(self.graph.steps)
            ],
            bool,
        )

    def _schema(self, text: str, mentions: list[Span]) -> list[tuple[int, str]]:
        if len(self.labels) <= _SCHEMA:
            return self.labels
        place = np.full(len(self.graph.relations), 1e6)
        ranked = self._similar(text)
        place[ranked] = np.arange(len(ranked))
        own = [self.graph.steps_of(e) // 2 for span in mentions for e in span.entities]
        place[np.concatenate([np.zeros(0, int), *own])] /= 4
        return sorted(self.labels, key=lambda label: place[label[0] // 2])[:_SCHEMA]

    def _echoes(self, spans: list[Span]) -> list[set[int]]:
        """For each word that repeats a word of some labels, those labels' relations."""
        roots = (root(span.text) for span in spans if span.kind in (None, "maybe"))
        return [self._by_root[word] for word in roots if word in self._by_root]

    def parse(self, mode: str, spans: list[Span], most: int = 4) -> Parse:
        """``mode`` is "question" or "statement"."""
        mentions = [span for span in spans if span.kind]
        schema = self._schema(" ".join(s.text for s in spans if s.kind != "entity"), mentions)
        labels = [
            (text, None if step % 2 else self.graph.literal_kind(step // 2))
            for step, text in schema
        ]
        layout = self.reader.lay_out(mode, [Piece(s.text, s.kind) for s in spans], labels)
        choices = layout.choices()
        actions = torch.tensor([layout.action(node) for node in choices])
        choices = [
            n._replace(arg=schema[n.arg // 2][0] ^ n.arg % 2) if n.op == "step" else n
            for n in choices
        ]
        with torch.inference_mode():
            encoded = self.network.encode(
                torch.tensor([layout.tokens]), torch.tensor([layout.positions])
            )

            def odds(program: tuple[int, ...]) -> Array:
                previous = torch.cat([actions[:1], actions[list(program)]])[None]
                chances = self.network.decode(encoded, previous)[0, -1, actions].softmax(0).numpy()
                if program and choices[program[-1]].op == "mention":
                    _turn(
                        chances[-2 * len(schema) :],
                        spans,
                        mentions[choices[program[-1]].arg],
                        schema,
                    )
                return np.log(chances + 1e-30)

            sets = list(map(self._mention_set, mentions))
            search = _Search(self, mode, choices, sets, echoes := self._echoes(spans))
            readings = search.run(odds, most)
        unsupported, owners = np.zeros(len(spans) + 1), layout.owners
        np.maximum.at(unsupported, owners, encoded.unsupported[0, : len(owners)].sigmoid().numpy())
        return Parse(spans, mentions, readings, set().union(*echoes), unsupported[:-1])


def _turn(chances: Array, spans: list[Span], name: Span, schema: list[tuple[int, str]]) -> None:
    """Move each relation's chance to the direction from ``name`` that grammar gives, if it does."""
    for pair, (_, label) in zip(chances.reshape(-1, 2), schema, strict=True):
        if pair.sum() > 1e-3 and (back := is_tail(spans, spans.index(name), label)) is not None:
            pair[int(back)], pair[1 - back] = (
                pair.sum() - 0.02 * pair[1 - back],
                0.02 * pair[1 - back],
            )


@dataclass
class _Search:
    parser: Parser
    mode: str
    choices: list[Node]
    mentions: list[_Set]
    echoes: list[set[int]]

    def run(self, odds: Callable[[tuple[int, ...]], Array], most: int) -> list[Reading]:
        order, found = count(), list[Reading]()
        queue, limit = [_State(0.0, next(order), (), ())], 12.0
        for _ in range(_EXPANSIONS):
            if not queue or len(found) == most or queue[0].cost > limit:
                break
            state = heapq.heappop(queue)
            if state.program and self._ends(self.choices[state.program[-1]].op):
                program = [self.choices[choice] for choice in state.program]
                gave_up = program[-1].op == "none"
                found.append(Reading([] if gave_up else trees(program), math.exp(-state.cost)))
                limit = min(limit, state.cost + 3)
                continue
            costs = -odds(state.program)
            for choice in (
                np.argsort(costs)[:6].tolist() if len(state.program) < MAX_STEPS - 1 else ()
            ):
                cost = state.cost + float(costs[choice])
                if cost < limit and (after := self._apply(self.choices[choice], state)):
                    heapq.heappush(
                        queue,
                        _State(cost + after[1], next(order), (*state.program, choice), after[0]),
                    )
        return found

    def _ends(self, op: str) -> bool:
        return op == "end" if self.mode == "statement" else ARITY[op][1] == 0

    def _apply(self, node: Node, state: _State) -> tuple[tuple[_Set, ...], float] | None:
        """The stack after a step and the step's penalty, or None if it cannot come here."""
        takes, leaves = ARITY[node.op]
        stack, graph = state.stack, self.parser.graph
        banned = ("none", "list", "count") if self.mode == "statement" else ("end", "isnt", "total")
        if takes > len(stack) or (not leaves and takes != len(stack)) or node.op in banned:
            return None
        rest, taken = stack[: len(stack) - takes], stack[len(stack) - takes :]
        top = taken[-1] if taken else _Set(np.ones(graph.steps, bool), None, node.op)
        misfit, penalty = _MISFIT[self.mode], 0.0
        if node.op == "mention":
            top = self.mentions[node.arg]
        elif node.op == "it" and self.mode == "question":
            return None
        elif node.op == "step":
            members = top.members
            penalty = misfit * (not top.fits[node.arg])
            if members is not None and self.mode == "question":
                starts, members = members, np.unique(graph.follow(members, node.arg)[1])[:_FRONTIER]
                penalty += _EMPTY * (0 < len(starts) < _FRONTIER and not len(members))
            valued = self.parser._valued[node.arg ^ 1]
            top = _Set(self.parser.kindred[node.arg ^ 1], members, "measure" if valued else "step")
        elif node.op in (*COMPARISONS, "max", "min"):
            if top.last != "measure" and (top.last != "value" or node.op not in COMPARISONS):
                return None
            fits = self.parser._valued if node.op in COMPARISONS else np.ones(graph.steps, bool)
            top = _Set(fits, None, node.op)
        elif node.op == "total" and top.last != "value":
            return None
        elif takes == 2 and node.op != "total":
            penalty = misfit * (not (taken[0].fits & top.fits).any())
            top = _Set(taken[0].fits | top.fits, None, node.op)
        elif node.op in ("list", "count") and top.last in ("mention", "value", "all", *COMPARISONS):
            return None
        if self._ends(node.op) and node.op != "none":
            taken_steps = (self.choices[choice] for choice in state.program)
            used = {step.arg // 2 for step in taken_steps if step.op == "step"}
            penalty += _UNREAD * sum(used.isdisjoint(relations) for relations in self.echoes)
        return (*rest, top) if leaves else rest, penalty
