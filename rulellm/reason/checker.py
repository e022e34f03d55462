"""An independent check of proofs. It uses no kernel and no index, only look-ups."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Any

from rulellm.graph import literals
from rulellm.reason.join import ORDERINGS
from rulellm.rules.grammar import parse_rule
from rulellm.rules.syntax import Atom, Compare, Term, Var


def check_proof(proof: Mapping[str, Any], facts: Container[tuple[str, ...]]) -> bool:
    """Whether a proof, as JSON, rests on stated ``facts`` and applies each of its rules properly."""
    if "rule" not in proof:
        return tuple(proof["fact"]) in facts
    rule, premises = parse_rule(proof["rule"]), proof["because"]
    atoms = [literal for literal in rule.body if isinstance(literal, Atom)]
    if rule.head is None or len(atoms) != len(premises):
        return False
    binding: dict[Var, str] = {}

    def value(term: Term, default: str = "") -> str:
        return binding.setdefault(term, default) if isinstance(term, Var) else term

    for atom, step in zip([rule.head, *atoms], [proof, *premises], strict=True):
        head, relation, tail = step["fact"]
        if (value(atom.left, head), atom.relation, value(atom.right, tail)) != (
            head,
            relation,
            tail,
        ):
            return False
    for test in rule.body:
        if isinstance(test, Compare):
            left = value(test.left, binding.get(test.right, test.right))  # type: ignore[arg-type]
            if not _holds(test.op, left, value(test.right, left)):
                return False
    return all(check_proof(premise, facts) for premise in premises)


def _holds(op: str, left: str, right: str) -> bool:
    if op not in ORDERINGS:
        return (left == right) == (op == "=")
    a, b = literals.value(left), literals.value(right)
    if a is None or b is None:
        return False
    if literals.number(left) is None and right.isdigit():
        a //= 1
    return bool(ORDERINGS[op](a, b))
