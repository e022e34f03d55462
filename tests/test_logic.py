import random

import clingo
import pytest
from conftest import ids, proven, stated_facts

from rulellm import InputError, Reasoner
from rulellm.reason import closure
from rulellm.reason.checker import check_proof


def solve(facts, program):
    control = clingo.Control(["--warn=none"])
    control.add("".join(f"{r}({h},{t})." for h, r, t in facts) + program)
    control.ground()
    return {(a.symbol.name, *map(str, a.symbol.arguments)) for a in control.symbolic_atoms}


def random_body(rng, relations, entities):
    """Literals, and the variables that they bind."""
    terms = [*"XYZW", *"XYZ", rng.choice(entities)]
    atoms = [(rng.choice(relations), *rng.choices(terms, k=2)) for _ in range(rng.randint(0, 2))]
    atoms.insert(rng.randint(0, len(atoms)), (rng.choice(relations), "X", rng.choice("YZ")))
    bound = sorted({term for atom in atoms for term in atom[1:] if term.isupper()})
    body = [f"{r}({a}, {b})" for r, a, b in atoms]
    body += ["{} != {}".format(*rng.sample(bound, 2))] * (rng.random() < 0.3)
    body += [f"size(X, N), N {rng.choice(['<', '>', '<=', '>='])} {rng.randint(1, 8)}"] * (
        rng.random() < 0.3
    )
    return body, bound


@pytest.mark.parametrize("seed", range(25))
def test_closures_and_answers_equal_clingos(seed, write):
    rng = random.Random(seed)
    entities = [f"e{i}" for i in range(9)]
    facts = {(rng.choice(entities), r, rng.choice(entities)) for r in "abc" for _ in range(10)}
    facts |= {(entity, "size", str(rng.randint(0, 11))) for entity in entities}
    rules = ""
    for head in ["d", *rng.choices("abcd", k=3)]:
        body, bound = random_body(rng, "abcd", entities)
        rules += (
            f"{head}({rng.choice(bound)}, {rng.choice([*bound, *bound, 'e0'])}) "
            f":- {', '.join(body)}.\n"
        )
    kg = Reasoner.build(sorted(facts), rules=write(rules), miner="none")
    inferred = list(kg.infer())
    assert {c.fact for c in inferred} == {(h, r, t) for r, h, t in solve(facts, rules)} - facts
    assert all(check_proof(c.proofs[0].to_dict(), facts) for c in inferred)
    for _ in range(8):
        clauses, width = "", rng.randint(1, 2)
        for _ in range(rng.randint(1, 2)):
            body, bound = random_body(rng, "abcd", entities)
            body += [
                f"not {rng.choice('abcd')}({rng.choice(bound)}, {rng.choice([*bound, '_', 'e1'])})"
            ] * (rng.random() < 0.4)
            clauses += f"q({', '.join(rng.sample(bound, width))}) :- {', '.join(body)}.\n"
        for program, stated_only in ((rules, False), ("", True)):
            answers = proven(kg, kg.query(clauses, stated_only=stated_only)).answers
            expected = {atom[1:] for atom in solve(facts, program + clauses) if atom[0] == "q"}
            assert sorted(tuple(a.ids or [a.id]) for a in answers) == sorted(expected), clauses


def test_counts_yes_no_and_extremes(cases):
    assert cases.query('q(count(X)) :- makes("Brightmoor Mills", X).').value == 120
    assert cases.query('q() :- acquired("Norvale", _).').value is True
    assert cases.query('q :- acquired("Norvale Labs", _).').value is False
    assert ids(cases.query("q(X) :- founded(X, Y), max(Y).")) == ["Norvale Labs"]
    assert ids(cases.query('q(X) :- min(Y), founded(X, Y), based_in(X, "Port Sable").')) == [
        "Brightmoor Mills"
    ]
    assert ids(cases.query("q(X) :- founded(F, Y), max(Y), makes(F, X).")) == ["note7"]


def test_dates_compare_by_value_and_with_years():
    kg = Reasoner.build(
        [("a", "born", "1999-05-01"), ("b", "born", "3 March 2000"), ("c", "born", "1998-12-31")]
    )
    assert ids(kg.query("q(X) :- born(X, D), D > 1999.")) == ["b"]
    assert ids(kg.query("q(X) :- born(X, D), D > 1999-04-30.")) == ["a", "b"]


def test_an_answer_says_when_it_rests_on_absence(cases):
    (answer,) = cases.query("q(X) :- founded(X, _), not acquired(X, _).").answers
    assert (answer.id, answer.absent) == ("Norvale Labs", ["not acquired(X, _)"])


def test_a_ranked_query_gives_the_stated_then_the_best_others(world):
    text = "q(X) :- works_at(P, firm1), lives_in(P, T), in_country(T, L), citizen_of(X, L)."
    stated = world.kg.query(text, stated_only=True).answers
    ranked = proven(world.kg, world.kg.query(text, top=5)).answers
    assert {a.id for a in ranked[: len(stated)]} == {a.id for a in stated}
    assert [a.status for a in ranked[len(stated) :]] == ["inferred"] * 5
    assert all(0.8 < a.confidence < 1 for a in ranked[len(stated) :])


def test_weights_multiply_over_several_steps(write):
    rules = write("0.95::above(X, Y) :- on(X, Y).\n0.9::above(X, Z) :- on(X, Y), above(Y, Z).")
    kg = Reasoner.build([("a", "on", "b"), ("b", "on", "c"), ("c", "on", "d")], rules=rules)
    assert proven(kg, kg.check("a", "above", "c")).confidence == pytest.approx(0.855)
    assert kg.check("a", "above", "d").verdict == "unknown"
    assert proven(kg, kg.check("a", "above", "d", min_confidence=0.7)).verdict == "inferred"


def test_a_declared_constraint_stops_an_inference(write):
    facts = [("al", "works_at", "f"), ("f", "in", "x"), ("al", "lives_in", "y")]
    rules = write(
        "lives_in(P, C) :- works_at(P, F), in(F, C).\n:- lives_in(P, A), lives_in(P, B), A != B."
    )
    kg = Reasoner.build(facts, rules=rules)
    check = kg.check("al", "lives_in", "x")
    assert (check.verdict, check.proofs[0].fact, list(kg.infer())) == ("contradicted", facts[2], [])


def test_a_refuted_rule_is_reported_and_outweighed(cli, write, tmp_path):
    graph = write(
        "".join(f"p{i},born_in,a{i}\np{i},lives_in,b{i}\n" for i in range(30)) + "z,born_in,a0\n",
        "g.csv",
    )
    result = cli(
        "build",
        graph,
        "--rules",
        write("0.9::lives_in(X, Y) :- born_in(X, Y)."),
        "--out",
        tmp_path / "i",
    )
    assert "line 1: the graph mostly refutes" in result.err
    assert "p0 lives_in a0" in result.err
    assert Reasoner.open(tmp_path / "i").check("z", "lives_in", "a0").verdict != "inferred"


def test_a_runaway_closure_is_stopped(write, monkeypatch):
    monkeypatch.setattr(closure, "MAX_FACTS", 500)
    kg = Reasoner.build(
        [(f"n{i}", "r", f"n{i + 1}") for i in range(60)],
        rules=write("r(X, Z) :- r(X, Y), r(Y, Z)."),
        miner="none",
    )
    with pytest.raises(InputError, match="more than 500 facts"):
        list(kg.infer())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("q(X) :- makes(X Y).", "line 1, column 17"),
        ("q(X) :- make(X, Y).", "Did you mean 'makes'"),
        ('q(X) :- makes("Norval", X).', "Did you mean 'Norvale'"),
        ("q(X) :- makes(Y, Z), not makes(X, Z).", "X must appear"),
        ("q(X) :- founded(X, Y), Y > soon.", "neither a number nor a date"),
        ("q(X) :- " + ", ".join(["makes(X, Y)"] * 65), "more than 64"),
        ("q(X) :- " + "not " * 3000 + "makes(X, Y)", "column"),
    ],
)
def test_a_faulty_query_is_explained(cases, text, message):
    with pytest.raises(InputError, match=message):
        cases.query(text)


def test_the_checker_refuses_false_proofs(cases):
    facts = stated_facts(cases)
    proof = cases.check("Liam O'Dea", "lives_in", "Eastwick").proofs[0].to_dict()
    assert check_proof(proof, facts)
    assert not check_proof(proof, facts - {("Norvale Labs", "based_in", "Eastwick")})
    assert not check_proof(proof | {"fact": ["kim1", "lives_in", "Eastwick"]}, facts)
    assert not check_proof(proof | {"because": proof["because"][:1]}, facts)
    assert not check_proof(proof | {"rule": proof["rule"][:-1] + ", P = F."}, facts)
