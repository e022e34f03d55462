"""Matching a body of literals against facts, a whole column of bindings at a time.

Queries, forward chaining and constraints all use this. Confidences multiply along a match (the
product t-norm), and of the matches that agree on what is still needed, only the best is kept.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from rulellm.errors import InputError
from rulellm.graph import Graph, literals
from rulellm.rules import syntax
from rulellm.rules.syntax import Atom, Body, Compare, Either, Extreme, Literal, Not, Term, Var
from rulellm.work import Array

MAX_ROWS = 30_000_000
ORDERINGS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}


class Facts(Protocol):
    """Facts with a confidence. ``weight`` says how much each row matters to a source that prunes."""

    def follow(self, entities: Array, step: int, weight: Array) -> tuple[Array, Array, Array]:
        """Edges from ``entities``: the source's position, the target and the confidence."""

    def test(self, heads: Array, relation: int, tails: Array, weight: Array) -> Array:
        """The confidence of each fact; 0 where it does not hold."""

    def sources(self, step: int) -> Array:
        """At least every entity from which ``follow`` leads anywhere."""


def limit_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"A pattern has more than {MAX_ROWS:,} partial matches; narrow it.")


def groups(*columns: Array) -> Array:
    """A number for each row, equal where the rows are."""
    key = np.zeros(len(columns[0]), np.int64)
    for i, column in enumerate(columns):
        key = (np.unique(key, return_inverse=True)[1] if i > 1 else key) << 31 | column
    return key


def best_of(key: Array, score: Array) -> Array:
    """For each distinct key, ascending, the first row that has its highest score."""
    level = not len(score) or score.min() == score.max()
    order = np.argsort(key, kind="stable") if level else np.lexsort((-score, key))
    return order[np.diff(key[order], prepend=-1) != 0]


@dataclass(frozen=True)
class Table:
    """Partial matches, a row each."""

    columns: dict[Var, Array]
    score: Array
    trail: list[tuple[Array, Array, Array]]  # the facts used; relation -1 pads a shorter match
    atoms: tuple[Atom, ...] = ()  # what each of those matched, unless there was a union

    @classmethod
    def of(cls, columns: dict[Var, Array], rows: int = 1) -> Table:
        return cls(columns, np.ones(rows), [])

    def __len__(self) -> int:
        return len(self.score)

    def take(self, rows: Array) -> Table:
        columns = {name: column[rows] for name, column in self.columns.items()}
        trail = [(h[rows], r[rows], t[rows]) for h, r, t in self.trail]
        return Table(columns, self.score[rows], trail, self.atoms)

    def best(self, wanted: Iterable[Var]) -> Table:
        """The best match for each combination of the wanted variables."""
        kept = {name: self.columns[name] for name in wanted if name in self.columns}
        rows = best_of(groups(*kept.values()) if kept else np.zeros(len(self), int), self.score)
        return replace(self, columns=kept).take(rows)

    def facts(self, row: int) -> list[tuple[int, int, int]]:
        used = ((int(h[row]), int(r[row]), int(t[row])) for h, r, t in self.trail)
        return [fact for fact in used if fact[1] >= 0]

    @staticmethod
    def stack(tables: list[Table], wanted: Iterable[Var]) -> Table:
        length = max(len(table.trail) for table in tables)
        trails = [t.trail + [(np.full(len(t), -1),) * 3] * (length - len(t.trail)) for t in tables]
        return Table(
            {name: np.concatenate([t.columns[name] for t in tables]) for name in wanted},
            np.concatenate([table.score for table in tables]),
            [_joined(level) for level in zip(*trails, strict=True)],
        )


def _joined(parts: Iterable[tuple[Array, Array, Array]]) -> tuple[Array, Array, Array]:
    heads, relations, tails = map(np.concatenate, zip(*parts, strict=True))
    return heads, relations, tails


class Join:
    """``source`` gives the facts for an atom; ``denials`` those that ``not`` looks at."""

    def __init__(
        self, graph: Graph, source: Callable[[Atom], Facts], denials: Facts | None = None
    ) -> None:
        self.graph, self.source, self.denials = graph, source, denials

    def solve(
        self, body: Body, wanted: set[Var], table: Table | None = None, first: Literal | None = None
    ) -> Table:
        """Extend ``table`` by the body's matches. ``first`` is a literal to start with."""
        table = Table.of({}) if table is None else table
        binds = syntax.bound(body, frozenset(table.columns))
        pending = list(body)
        while pending:
            at = self._next(pending, table, binds) if first is None else _position(pending, first)
            literal, first = pending.pop(at), None
            needed = wanted | syntax.variables(*pending)
            table = self._apply(literal, table, needed)
            if pending and not needed.issuperset(table.columns):
                table = table.best(v for v in table.columns if v in needed)
        return table

    def _next(self, pending: list[Literal], table: Table, binds: frozenset[Var]) -> int:
        """The cheapest literal that is ready. None may overtake a ``max`` or ``min`` that could be."""
        known = frozenset(table.columns)

        def cost(at: int) -> float:
            literal = pending[at]
            free = syntax.variables(literal) - known
            match literal:
                case Atom():
                    step = 2 * self._relation(literal)
                    if not free:
                        return 1
                    if literal.left in free and literal.right in free:
                        return 1e9 + len(self.graph.sources(step))
                    step += literal.left in free
                    anchor = literal.right if step % 2 else literal.left
                    if isinstance(anchor, Var):
                        return 2 + float(self.graph.mean_fanout[step])
                    size = self.graph.counts(self._column(anchor, Table.of({})), step)[0]
                    return 2 + float(size) + 1e6 * bool(known)
                case Either():
                    ready = not any(
                        syntax.unsafe(branch, set(), known) for branch in literal.branches
                    )
                    anchored = any(
                        isinstance(a, Atom | Compare) and len(syntax.variables(a) - known) < 2
                        for a in syntax.walk((literal,))
                    )
                    shared = free & binds - syntax.bound((literal,), known)
                    return (1e3 if anchored else 2e9) if ready and not shared else np.inf
                case Extreme():
                    return np.inf if free else 1e12
            binding = isinstance(literal, Compare) and not syntax.unsafe((literal,), set(), known)
            return 0 if binding or not free & binds else np.inf

        end = len(pending)
        for at, literal in enumerate(pending):
            if isinstance(literal, Extreme) and not syntax.unsafe(
                tuple(pending[: at + 1]), set(), known
            ):
                end = at + 1
                break
        return min(range(end), key=cost)

    def _relation(self, atom: Atom) -> int:
        return self.graph.relations.number(atom.relation)

    def _column(self, term: Term, table: Table) -> Array:
        """A bound term's entities; -1 for a name that is not in the graph."""
        if isinstance(term, Var):
            return table.columns[term]
        number = self.graph.entities.get(term)
        return np.full(len(table), -1 if number is None else number)

    def _apply(self, literal: Literal, table: Table, needed: set[Var]) -> Table:
        match literal:
            case Atom():
                return self._atom(literal, table)
            case Compare():
                return self._compare(literal, table)
            case Either():
                parts = [self.solve(branch, needed, table) for branch in literal.branches]
                shared = [
                    v
                    for v in parts[0].columns
                    if v in needed and all(v in p.columns for p in parts)
                ]
                return Table.stack(parts, shared).best(shared)
            case Not():
                row = Var("#row")
                start = Table.of(table.columns | {row: np.arange(len(table))}, len(table))
                denials = self.denials
                inner = Join(self.graph, lambda _: denials) if denials else self
                matched = inner.solve(literal.body, {row}, start).columns[row]
                return table.take(np.setdiff1d(np.arange(len(table)), matched))
        values = self.graph.values(table.columns[literal.variable]) * (
            1 if literal.op == "max" else -1
        )
        return table.take(np.flatnonzero(values == np.nanmax(values, initial=-np.inf)))

    def _atom(self, atom: Atom, table: Table) -> Table:
        facts, relation = self.source(atom), self._relation(atom)
        if any(
            isinstance(t, str) and self.graph.entities.get(t) is None
            for t in (atom.left, atom.right)
        ):
            table = table.take(np.zeros(0, int))
        free = [t for t in (atom.left, atom.right) if isinstance(t, Var) and t not in table.columns]
        if len(free) == 2:
            step = self.graph.narrow_step(relation)
            starts = facts.sources(step)
            limit_rows(len(table) * len(starts))
            column = {free[step % 2]: np.tile(starts, len(table))}
            table = table.take(np.repeat(np.arange(len(table)), len(starts)))
            table = replace(table, columns=table.columns | column)
            free = [v for v in free if v not in column]
        if free:
            back = free[0] == atom.left
            anchors = self._column(atom.right if back else atom.left, table)
            rows, targets, confidence = facts.follow(anchors, 2 * relation + back, table.score)
            table = table.take(rows)
            table.columns[free[0]] = targets
        else:
            ends = self._column(atom.left, table), self._column(atom.right, table)
            confidence = facts.test(ends[0], relation, ends[1], table.score)
            rows = np.flatnonzero(confidence)
            table, confidence = table.take(rows), confidence[rows]
        relations = np.full(len(table), relation, np.int32)
        used = (self._column(atom.left, table), relations, self._column(atom.right, table))
        return Table(
            table.columns, table.score * confidence, [*table.trail, used], (*table.atoms, atom)
        )

    def _compare(self, compare: Compare, table: Table) -> Table:
        sides = (compare.left, compare.right)
        for new, old in (sides, sides[::-1]):
            if isinstance(new, Var) and new not in table.columns:
                column = self._column(old, table)
                table = replace(table, columns=table.columns | {new: column})
                return table.take(np.flatnonzero(column >= 0))
        if compare.op in ORDERINGS:
            # Against a plain year, a date counts by its year: May 1999 is not after 1999.
            left, right = (self._values(side, table) for side in sides)
            if any(isinstance(side, str) and side.isdigit() for side in sides):
                left, right = (
                    self._years(s, v, table) for s, v in zip(sides, (left, right), strict=True)
                )
            return table.take(np.flatnonzero(ORDERINGS[compare.op](left, right)))
        if all(isinstance(side, str) for side in sides):
            same = np.full(len(table), compare.left == compare.right)
        else:
            same = self._column(compare.left, table) == self._column(compare.right, table)
        return table.take(np.flatnonzero(same == (compare.op == "=")))

    def _values(self, term: Term, table: Table) -> Array:
        if isinstance(term, Var):
            return self.graph.values(table.columns[term])
        return np.full(len(table), literals.value(term), float)

    def _years(self, term: Term, values: Array, table: Table) -> Array:
        if not isinstance(term, Var):
            return values
        labels = self.graph.entities.labels
        split = np.flatnonzero(values % 1 > 0)
        dated = [literals.number(labels[e]) is None for e in table.columns[term][split]]
        values[split[np.array(dated, bool)]] //= 1
        return values


def _position(literals: list[Literal], literal: Literal) -> int:
    return next(i for i, other in enumerate(literals) if other is literal)
