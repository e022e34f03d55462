import pytest

from rulellm import InputError, Reasoner
from rulellm.rules.formats import WRITERS, MeasuredRule, read_rules, write_rules
from rulellm.rules.shapes import X, as_chain, chain_rule
from rulellm.rules.syntax import Atom, Rule

AWKWARD = [
    "plain",
    "has space",
    "a,b",
    "f(x)",
    'say "hi"',
    "it's",
    "a <= b",
    "x_v",
    "Upper",
    "X",
    "50%",
    "?who",
    "not",
]


@pytest.mark.parametrize("form", WRITERS)
@pytest.mark.parametrize("name", AWKWARD)
def test_names_survive_the_round_trip(form, name):
    chain = chain_rule(name, [("r", True), (name, False)], 0.75)
    constant = Rule(Atom("r", X, name), (Atom(name, name, X),), 0.5)
    lines, dropped = write_rules(
        [MeasuredRule(r, "user", 3, 4, 4, 6) for r in (chain, constant)], form
    )
    read = [rule for _, rule in read_rules("\n".join(lines), {name, "r"})]
    assert (read[0].head.relation, as_chain(read[0]), read[0].weight) == (
        name,
        as_chain(chain),
        0.75,
    )
    assert dropped == (form == "uniker")
    if not dropped:
        assert (read[1].head.right, read[1].body[0].left, read[1].body[0].relation) == (name,) * 3


@pytest.mark.parametrize(
    "text",
    [
        "% kin\n0.9::uncle(X, Y) :- brother(X, A),\n  son(Y, A).",
        "0.9::'uncle'(X, Y) :- brother(X, A), son(Y, A), X \\= Y.",
        "10\t9\t0.9\tuncle(X,Y) <= brother(X,A), son(Y,A)\n5\t1\t0.2\tuncle(X,bo) <= \n",
        "0.9\tuncle\tbrother\tson_v\n",
        '{"rule": "uncle(X, Y) :- brother(X, A), son(Y, A).", "confidence": 0.9}',
        "Loading files...\nUsing HeadCoverage as pruning metric\nRule\tHead "
        "Coverage\tStd Confidence\n"
        "?a  <brother>  ?f  ?b  <son>  ?f   => ?a  <uncle>  ?b\t0,5\t0,7\t0,9\t9\t13\t10\t?a\n"
        "Mining done in 0,1 s\n1 rules mined.",
    ],
)
def test_each_format_is_recognised(text):
    ((_, rule),) = read_rules(text, {"uncle", "brother", "son"})
    assert (rule.head.relation, as_chain(rule), rule.weight) == (
        "uncle",
        [("brother", False), ("son", True)],
        0.9,
    )


def test_exported_mined_rules_keep_their_variables_apart(cases):
    lines, _ = write_rules(cases.rules(), "problog")
    assert any(
        line.endswith(":- works_at(X, A), works_at(Y, A), X != Y, X != A, Y != A.")
        for line in lines
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p(X, Y) :- knows(X, Y).\np(X, Y) :- knows(X Y).", "line 2, column 20"),
        ("\np(X, Y) :- know(X, Y).", "line 2: .*Did you mean 'knows'"),
        ("p(X, Z) :- knows(X, Y).", "Z must appear"),
        ("1.5::p(X, Y) :- knows(X, Y).", "between 0 and 1"),
        ("p(X, Y) :- knows(X, Y), not knows(Y, X).", "only fact patterns"),
        ("1.0\tp\tknows\nrubbish", "line 2"),
    ],
)
def test_a_faulty_rule_file_is_explained(write, text, message):
    with pytest.raises(InputError, match=f"input.txt, .*{message}"):
        Reasoner.build([("a", "knows", "b")], rules=write(text))
