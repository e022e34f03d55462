"""Checking a rule that a text cites in support of its claims."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass

from rulellm.errors import InputError
from rulellm.reason import query as queries
from rulellm.reason import verdicts
from rulellm.reason.engine import Engine
from rulellm.reason.measure import measure_given
from rulellm.results import Claim, Fact
from rulellm.rules import syntax
from rulellm.rules.grammar import parse_rule
from rulellm.rules.syntax import Atom, Query, Rule, Term, Var

_ATOM = r'(?:\w+|"[^"\n]+")\([^()\n]+\)'
_CITED = re.compile(
    rf"(?:\b(?:by|using|from|via|per|because of|applying) )?(?:(?:the |this )?rule:? )?`?"
    rf"(?P<rule>{_ATOM} ?:- ?{_ATOM}(?:, ?{_ATOM})*)\.?`?",
    re.IGNORECASE,
)
_SOUND = 0.7  # the share of its checkable predictions that a cited rule must get right


@dataclass(frozen=True)
class CitedRule:
    span: tuple[int, int]
    rule: Rule

    def judge(self, engine: Engine, claims: list[Claim], least: float) -> Claim:
        """The rule must hold in the graph, and its premises for the claim that it concludes."""
        rule, head = self.rule, self.rule.head
        atoms = [atom for atom in (head, *rule.body) if isinstance(atom, Atom)]
        unknown = [a.relation for a in atoms if engine.graph.relations.get(a.relation) is None]
        if unknown or head is None:
            return self._fault(f"the graph has no relation {', '.join(unknown)}")
        concluded = [
            c.fact for c in claims if c.fact and not c.negated and c.fact[1] == head.relation
        ]
        for fact in concluded[-1:]:
            if missing := self._missing(engine, head, fact, least):
                return self._fault(f"the conclusion does not follow: {missing} is missing")
        try:
            measured = measure_given(engine.stated, rule)
        except InputError as error:
            return self._fault(str(error))
        if any(_same(rule, own) for own in engine.rules):
            return Claim(self.span, False, "inferred", 1.0, [], query=rule.clause)
        if measured.support < 3 or measured.pca_confidence < _SOUND:
            counts = f"{measured.support} of {measured.pca_body_size}"
            return self._fault(f"the graph does not bear the rule out: it holds in {counts} cases")
        return Claim(self.span, False, "inferred", measured.pca_confidence, [], query=rule.clause)

    def _fault(self, note: str) -> Claim:
        return Claim(self.span, False, "unknown", 0.0, [], query=self.rule.clause, note=note)

    def _missing(self, engine: Engine, head: Atom, fact: Fact, least: float) -> str | None:
        """The first premise that fails, with as much filled in as the earlier ones allow."""
        values: dict[Term, Term] = {head.left: fact[0], head.right: fact[2]}
        body = syntax.substitute(self.rule.body, lambda term: values.get(term, term))
        for end in range(1, len(body) + 1):
            if not verdicts.judge(engine, Query((), body[:end]), least).passed:
                known = tuple(syntax.bound(body[: end - 1]))
                found = (
                    queries.answer(engine, Query(known, body[: end - 1]), least).answers
                    if known
                    else []
                )
                values = (
                    dict(zip(known, found[0].ids or [found[0].id], strict=True)) if found else {}
                )
                return str(
                    syntax.substitute(body[end - 1 : end], lambda term: values.get(term, term))[0]
                )
        return None


def _same(one: Rule, other: Rule) -> bool:
    """Whether two rules differ only in the names of their variables."""

    def plain(rule: Rule) -> syntax.Body:
        names: dict[Term, Term] = {}
        literals = (rule.head, *rule.body) if rule.head else rule.body
        return syntax.substitute(
            literals,
            lambda t: names.setdefault(t, Var(f"V{len(names)}")) if isinstance(t, Var) else t,
        )

    return plain(one) == plain(other)


def cited_rules(text: str) -> tuple[str, list[CitedRule]]:
    """The text with its rules blanked out, and those rules."""
    rules = []
    for found in _CITED.finditer(text) if ":-" in text else ():
        with suppress(InputError):  # then it stays in the text, as a claim that maps to nothing
            rules.append(CitedRule(found.span("rule"), parse_rule(found["rule"] + ".")))
            stop = "." if found[0].rstrip("`").endswith(".") else " "
            text = text[: found.start()] + stop.ljust(len(found[0])) + text[found.end() :]
    return text, rules
