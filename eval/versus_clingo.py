"""The closure of a graph under certain rules, by rulellm and by clingo, from files to facts.

``python eval/versus_clingo.py GRAPH RULES``. Both run in this process, after their imports.
"""

from __future__ import annotations

import json
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import replace

import clingo

from rulellm.graph import Graph
from rulellm.readers.tables import read_text, read_triples
from rulellm.reason.closure import Closure
from rulellm.results import Fact
from rulellm.rules.formats import read_rules
from rulellm.rules.syntax import Rule


def _rules(path: str) -> list[Rule]:
    return [replace(rule, weight=None) for _, rule in read_rules(read_text(path), ())]


def ours(graph_file: str, rule_file: str) -> set[Fact]:
    graph = Graph.from_table(read_triples(graph_file))
    derived = Closure(graph, _rules(rule_file)).derived
    new = [
        (h, r, t)
        for r, pairs in derived.items()
        for h, t in zip(*(e.tolist() for e in pairs.ends), strict=True)
    ]
    return {graph.named(*fact) for fact in [*graph.facts().tolist(), *new]}


def theirs(graph_file: str, rule_file: str) -> set[Fact]:
    control = clingo.Control()
    rows = read_triples(graph_file).iter_rows()
    control.add("".join(f"{r}({json.dumps(h)},{json.dumps(t)})." for h, r, t in rows))
    control.add("".join(rule.clause for rule in _rules(rule_file)))
    control.ground()
    symbols = ((atom.symbol.name, atom.symbol.arguments) for atom in control.symbolic_atoms)
    return {(head.string, name, tail.string) for name, (head, tail) in symbols}


def timed(closure: Callable[[str, str], set[Fact]]) -> set[Fact]:
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        facts = closure(*sys.argv[1:])
        seconds.append(time.perf_counter() - start)
    print(
        f"{closure.__name__}: {len(facts):,} facts in "
        f"{statistics.median(seconds):.3f} s (median of 5)"
    )
    return facts


if __name__ == "__main__":
    print("equal:", timed(ours) == timed(theirs))
