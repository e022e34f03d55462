"""The ``eval`` commands."""

from __future__ import annotations

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from rulellm.cli import output
from rulellm.cli.commands import building, inferring
from rulellm.errors import InputError
from rulellm.evaluate import audits, queries, summary
from rulellm.evaluate import link as links
from rulellm.evaluate import qa as questions
from rulellm.index.knowledge import Options
from rulellm.readers.records import Record, read_all
from rulellm.reasoner import Reasoner


def _report(args: Namespace, figures: dict[str, Any], examples: list[Record]) -> None:
    if args.out:
        with output.writing(args.out / "results.json") as file:
            json.dump(figures, file, indent=1)
        with output.writing(args.out / "examples.jsonl") as file:
            file.writelines(json.dumps(example, ensure_ascii=False) + "\n" for example in examples)
    if args.json:
        return output.print_json(figures)
    names = [name for name, value in figures.items() if not isinstance(value, dict)]
    rows = figures.get("types", {}) | {"all": figures}
    output.show(
        output.table(
            ["", *names], ([kind, *(row.get(n, "") for n in names)] for kind, row in rows.items())
        )
    )
    if confusion := figures.get("confusion"):
        verdicts = sorted({verdict for row in confusion.values() for verdict in row})
        output.show(
            output.table(
                ["", *verdicts],
                ([kind, *(row[v] for v in verdicts)] for kind, row in confusion.items()),
            )
        )
    return None


def _examples(args: Namespace, fields: dict[str, Any]) -> list[Record]:
    if args.sample is not None and args.sample < 1:
        raise InputError("--sample must be at least 1.")
    return summary.sample(read_all(args.examples, fields), args.sample, args.seed)


def _reasoner(args: Namespace) -> Reasoner:
    llm, options = getattr(args, "llm", None), building(args)
    if Path(args.graph).is_file() and Options(**options) != Options():
        return Reasoner.build(args.graph, llm=llm, **options)
    return Reasoner.open(args.graph, llm=llm)


def link(args: Namespace) -> None:
    options = Options(**building(args))
    _report(
        args,
        links.evaluate(
            args.folder, options, args.split, args.on, not args.no_labels, args.classify
        ),
        [],
    )


def query(args: Namespace) -> None:
    examples = _examples(args, queries.FIELDS)
    _report(args, *queries.evaluate(args.folder, examples, Options(**building(args)), args.split))


def qa(args: Namespace) -> None:
    examples = _examples(args, questions.FIELDS)
    _report(
        args,
        *questions.evaluate(_reasoner(args), examples, retriever=args.retriever, **inferring(args)),
    )


def audit(args: Namespace) -> None:
    examples = _examples(args, audits.FIELDS) if args.examples else None
    reasoner = _reasoner(args)
    examples = examples or audits.make_texts(reasoner, max(1, args.sample or 400), args.seed)
    _report(args, *audits.evaluate(reasoner, examples, **inferring(args)))
