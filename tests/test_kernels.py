"""The compiled walks against naive enumeration, on seeded random graphs."""

import random

import numpy as np
import pytest

from rulellm.graph import Graph
from rulellm.learn.paths import _unpack
from rulellm.readers.tables import read_triples
from rulellm.rules import kernels
from rulellm.rules.chains import UNLIMITED, measure, reverse
from rulellm.work import Work


def random_graph(seed, entities=14, facts=45):
    rng = random.Random(seed)
    rows = [
        (f"e{rng.randrange(entities)}", rng.choice("abc"), f"e{rng.randrange(entities)}")
        for _ in range(facts)
    ]
    return Graph.from_table(read_triples(rows))


def simple_paths(graph, start, length):
    """Every path on distinct entities, as its steps and its entities."""
    edges = [e for h, r, t in graph.facts().tolist() for e in ((h, 2 * r, t), (t, 2 * r + 1, h))]
    level, found = [((), (start,))], []
    for _ in range(length):
        level = [
            ((*steps, s), (*path, b))
            for steps, path in level
            for a, s, b in edges
            if a == path[-1] and b not in path
        ]
        found += level
    return found


def padded(bodies):
    return np.array([[*body, *[-1] * (5 - len(body))] for body in bodies])


@pytest.mark.parametrize("seed", range(5))
def test_counts_equal_naive_counts(seed):
    graph = random_graph(seed)
    starts = np.arange(len(graph.entities))
    pairs = {(steps, p[0], p[-1]) for start in starts for steps, p in simple_paths(graph, start, 4)}
    bodies = sorted({steps for steps, _, _ in pairs})
    counts, _ = measure(graph, 0, padded(bodies), starts, UNLIMITED, Work())
    naive = {body: [0, 0] for body in bodies}
    for steps, head, tail in pairs:
        naive[steps][0] += graph.has(head, 0, tail)
        naive[steps][1] += 1
    for body, (hits, size, _) in zip(bodies, counts.tolist(), strict=True):
        assert [hits, size] == naive[body] if len(body) <= 3 else size >= naive[body][1]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("length", [3, 5])
def test_discovery_finds_exactly_the_bodies_that_join_a_pair(seed, length):
    graph = random_graph(seed, facts=28)
    naive = {steps for steps, path in simple_paths(graph, 0, length) if path[-1] == 1}
    ends = np.array([0], np.int32), np.array([1], np.int32)
    codes = kernels.discover(graph.edges, *ends, length, 10_000, 3, seed)
    assert sorted(tuple(body[body >= 0]) for body in _unpack(codes, 3)) == sorted(naive)


@pytest.mark.parametrize("seed", range(5))
def test_a_witness_is_found_just_when_there_is_one(seed):
    graph, rng = random_graph(seed), random.Random(seed)
    paths = set(simple_paths(graph, 0, 4))
    for _ in range(300):
        body, tail = tuple(rng.choices(range(6), k=rng.randint(1, 4))), rng.randrange(10)
        path = tuple(kernels.witness(graph.edges, np.array(body), 0, tail).tolist())
        assert (
            (body, path) in paths
            if path
            else not any(s == body and p[-1] == tail for s, p in paths)
        )


def test_reversing_a_body():
    assert reverse(padded([(0, 3, 4)])).tolist() == padded([(5, 2, 1)]).tolist()
