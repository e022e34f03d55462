"""Parsing the Datalog syntax of rules, constraints and queries."""

from __future__ import annotations

import json
from functools import cache
from itertools import count
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from rulellm.errors import InputError
from rulellm.rules.syntax import (
    Atom,
    Body,
    Compare,
    Either,
    Extreme,
    Literal,
    Not,
    Query,
    Rule,
    Term,
    Var,
    substitute,
    unsafe,
    variables,
    walk,
)

MAX_LITERALS = 64
MAX_QUERY_LENGTH = 20_000

_GRAMMAR = r"""
rules: rule*
rule: [NUMBER "::"] [atom] [_IF body] DOT
queries: query (DOT query)* DOT?
query: NAME ["(" [wanted] ")"] _IF body
wanted: NAME ("," NAME)* | COUNT "(" NAME ("," NAME)* ")"
body: branch (";" branch)*
branch: literal ("," literal)*
?literal: atom
    | term COMPARISON term -> compare
    | _NOT literal -> negation
    | "(" body ")"
    | (NAME | STRING) "(" term ")" -> extreme
atom: (NAME | STRING) "(" term "," term ")"
term: NAME | STRING | NUMBER | DATE

_IF: ":-" | "<-"
_NOT.2: /not\b/ | "\\+"
COUNT.2: /count(?=\s*\()/
COMPARISON: "!=" | "\\=" | "<=" | "=<" | ">=" | "==" | "=" | "<" | ">"
DOT: "."
NAME: /[^\W\d]\w*/
STRING: /"([^"\\\n]|\\.)*"/ | /'([^'\\\n]|\\.|'')*'/
DATE.2: /\d{4}-\d\d-\d\d/
NUMBER: /-?\d+(\.\d+)?([eE][+-]?\d+)?/
%ignore /\s+|%[^\n]*/
"""
_SPELLINGS = {"\\=": "!=", "=<": "<=", "==": "="}
_EXPECTED = {"_IF": ":-", "DOT": ".", "LPAR": "(", "RPAR": ")", "COMMA": ",", "SEMICOLON": ";"}


class _Clause(NamedTuple):
    name: Token
    wanted: tuple[tuple[Var, ...], bool]
    body: Body


def _fault(token: Token, cause: str) -> InputError:
    return InputError(f"line {token.line}, column {token.column}: {cause}")


def _text(token: Token) -> str:
    if token.type != "STRING":
        return str(token)
    if token[0] == "'":  # as Prolog quotes
        return token[1:-1].replace("''", "'").replace("\\'", "'").replace("\\\\", "\\")
    try:
        text = str(json.loads(token, strict=False))
        text.encode()  # refuses half of a surrogate pair
    except ValueError:
        raise _fault(token, "a backslash here is not a JSON escape.") from None
    return text


def _flat(literal: Literal | Body) -> Body:
    return literal if isinstance(literal, tuple) else (literal,)


@v_args(inline=True)
class _Build(Transformer[Token, Any]):
    _fresh = count()

    def term(self, token: Token) -> Term:
        if token.type == "NAME" and (token[0].isupper() or token[0] == "_"):
            return Var(f"_#{next(self._fresh)}" if token == "_" else str(token))
        return _text(token)

    def atom(self, name: Token, left: Term, right: Term) -> Atom:
        return Atom(_text(name), left, right)

    def compare(self, left: Term, op: Token, right: Term) -> Compare:
        return Compare(_SPELLINGS.get(op, str(op)), left, right)

    def negation(self, literal: Literal | Body) -> Not:
        return Not(_flat(literal))

    def extreme(self, name: Token, term: Term) -> Extreme:
        if name not in ("max", "min") or not isinstance(term, Var):
            raise _fault(name, f"{name} needs two arguments; only max(V) and min(V) take one.")
        return Extreme(str(name), term)

    def branch(self, *literals: Literal | Body) -> Body:
        return tuple(part for literal in literals for part in _flat(literal))

    def body(self, *branches: Body) -> Body:
        return branches[0] if len(branches) == 1 else (Either(branches),)

    def rule(
        self, weight: Token | None, head: Atom | None, body: Body | None, end: Token
    ) -> tuple[int | None, Rule]:
        rule = Rule(head, body or (), None if weight is None else float(weight))
        if fault := rule_fault(rule):
            raise _fault(end, fault)
        return end.line, rule

    def wanted(self, *names: Token) -> tuple[tuple[Var, ...], bool]:
        counted = names[0].type == "COUNT"
        for name in names[counted:]:
            if not name[0].isupper():
                raise _fault(name, f"{name} is not a variable; those start with a capital.")
        return tuple(Var(str(name)) for name in names[counted:]), counted

    def query(self, name: Token, wanted: Any, body: Body) -> _Clause:
        clause = _Clause(name, wanted or ((), False), body)
        if fault := _body_fault(body, set(clause.wanted[0])):
            raise _fault(name, fault)
        return clause

    def rules(self, *rules: tuple[int, Rule]) -> list[tuple[int, Rule]]:
        return list(rules)

    def queries(self, *parts: _Clause | Token) -> Query:
        clauses = [part for part in parts if isinstance(part, _Clause)]
        (wanted, counted), bodies = clauses[0].wanted, []
        for i, clause in enumerate(clauses):
            own = clause.wanted[0]
            if clause.name != clauses[0].name or (len(own), clause.wanted[1]) != (
                len(wanted),
                counted,
            ):
                raise _fault(clause.name, "the clauses of a union need heads of one shape.")
            # Clauses share only their head's variables, and those by position.
            names: dict[Term, Term] = {v: Var(f"{v.name}#{i}") for v in variables(*clause.body)}
            names |= dict(zip(own, wanted, strict=True))
            same = [
                Compare("=", w, names[v]) for v, w in zip(own, wanted, strict=True) if names[v] != w
            ]
            bodies.append((*substitute(clause.body, lambda t: names.get(t, t)), *same))
        return Query(wanted, self.body(*bodies), counted)


def _body_fault(body: Body, needed: set[Var]) -> str | None:
    if sum(1 for _ in walk(body)) > MAX_LITERALS:
        return f"there are more than {MAX_LITERALS} conditions."
    if loose := unsafe(body, needed):
        names = ", ".join(sorted(map(str, loose)))
        return (
            f"{names} must appear in a positive fact pattern. (Quote a name that "
            "starts with a capital.)"
        )
    return None


def rule_fault(rule: Rule) -> str | None:
    """Why a rule or constraint cannot be used, if it cannot."""
    if rule.weight is not None and not 0 <= rule.weight <= 1:
        return f"a weight is between 0 and 1, not {rule.weight:g}."
    allowed = (Atom, Compare) if rule.head else (Atom, Compare, Not)
    if not all(isinstance(literal, allowed) for literal in walk(rule.body)):
        return "a rule's body may hold only fact patterns and comparisons."
    if not any(isinstance(literal, Atom) for literal in rule.body):
        return "a rule needs a fact pattern after ':-'; put facts in the graph file."
    return _body_fault(rule.body, variables(rule.head) if rule.head else set())


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", start=["rules", "queries"], transformer=_Build())


def _parse(text: str, start: str) -> Any:
    try:
        return _parser().parse(text, start=start)
    except RecursionError:
        raise InputError("line 1, column 1: the brackets are nested too deeply.") from None
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        found = (
            "the text ends" if ended else f"unexpected {text[error.pos_in_stream or 0 :][:15]!r}"
        )
        names = getattr(error, "accepts", None) or getattr(error, "allowed", None) or ()
        wanted = {
            repr(_EXPECTED[name]) if name in _EXPECTED else "a name"
            for name in names
            if name in _EXPECTED or name == "NAME"
        }
        hint = f"; expected {' or '.join(sorted(wanted))}" if wanted else ""
        raise InputError(f"line {error.line}, column {error.column}: {found}{hint}.") from None


def parse_rules(text: str) -> list[tuple[int, Rule]]:
    """Each rule or constraint, with the line on which it ends."""
    return list(_parse(text, "rules"))


def parse_rule(text: str) -> Rule:
    rules = parse_rules(text)
    if len(rules) != 1:
        raise InputError(f"expected one rule, found {len(rules)}.")
    return rules[0][1]


def parse_query(text: str) -> Query:
    if len(text) > MAX_QUERY_LENGTH:
        raise InputError(f"A query may have at most {MAX_QUERY_LENGTH:,} characters.")
    try:
        query: Query = _parse(text, "queries")
    except InputError as error:
        raise InputError(f"Query, {error}") from None
    return query
