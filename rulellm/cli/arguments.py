"""Commands and their options. Nothing heavy is imported here, so that ``--help`` is instant."""

from __future__ import annotations

from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rulellm import __version__
from rulellm.llm import DEFAULT

Group = Callable[[ArgumentParser], object]
_FORMATS = ("problog", "jsonl", "anyburl", "amie", "uniker")


def _graph(p: ArgumentParser) -> None:
    p.add_argument("graph", metavar="GRAPH", help="an index folder, a graph file, or 'example'")


def _building(p: ArgumentParser) -> None:
    p.add_argument("--labels", metavar="FILE", help="columns id, label, description")
    p.add_argument("--rules", metavar="FILE", help="your own rules and constraints")
    p.add_argument("--valid", metavar="FILE", help="true facts that steer the hold-out")
    p.add_argument("--miner", metavar="NAME", default="paths", help="paths (default), or none")
    p.add_argument("--seconds", metavar="N", type=float, help="time for mining and fitting")
    p.add_argument("--seed", metavar="N", type=int, default=0)
    p.add_argument("--threads", metavar="N", type=int, help="default: all cores")


def _inferring(p: ArgumentParser) -> None:
    p.add_argument("--min-confidence", metavar="P", type=float, default=0.8, help="default: 0.8")
    p.add_argument("--stated-only", action="store_true", help="turn inference off")


def _modelling(p: ArgumentParser) -> None:
    about = "a Hugging Face name, a folder, a server's URL, or none (default: %(default)s)"
    p.add_argument("--llm", metavar="MODEL", default=DEFAULT, help=about)
    about = "a preset's name or TOML file (default: %(default)s)"
    p.add_argument("--retriever", metavar="NAME", default="rules-paths", help=about)


def _text_or_file(name: str) -> Group:
    def add(p: ArgumentParser) -> None:
        p.add_argument("input", metavar=name.upper(), nargs="?")
        p.add_argument("--file", metavar="F", help=f"JSON Lines with the key {name!r}")

    return add


def _triple_or_file(p: ArgumentParser) -> None:
    for name in ("head", "relation", "tail"):
        p.add_argument(name, metavar=name.upper(), nargs="?")
    p.add_argument("--file", metavar="F", help="three tab-separated columns")


def _option(*names: str, **settings: Any) -> Group:
    return lambda p: p.add_argument(*names, **settings)


def _top(about: str, default: int | None = None) -> Group:
    return _option("--top", metavar="K", type=int, default=default, help=about)


class _Parser(ArgumentParser):
    """Lets options stand between positional arguments, which argparse's subcommands do not."""

    _mixing = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self._mixing or self._subparsers:
            return super().parse_known_args(args, namespace)
        self._mixing = True
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self._mixing = False


def _command(commands: Any, name: str, about: str, *groups: Group) -> None:
    p = commands.add_parser(name, help=about, description=about[0].upper() + about[1:] + ".")
    for group in groups:
        group(p)
    p.add_argument("--json", action="store_true", help="print one JSON object a line")
    p.set_defaults(run=name)


def make_parser() -> ArgumentParser:
    parser = _Parser(
        prog="rulellm",
        description="Ask a knowledge graph in plain language, and audit any LLM's answer.",
        epilog='Try: rulellm ask example "Where does Mara Quill live?"',
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    _command(
        commands, "build", "mine rules from graph files and save an index",
        _option("files", metavar="FILE", nargs="+", help="triples: TSV, CSV or |-separated"),
        _option("--out", metavar="DIR", required=True), _building,
    )  # fmt: skip
    _command(
        commands,
        "ask",
        "answer a question, with proofs",
        _graph,
        _text_or_file("question"),
        _modelling,
        _inferring,
    )
    _command(
        commands, "audit", "check a text's claims against the graph",
        _graph, _text_or_file("text"), _inferring,
        _option("--question", metavar="Q", help="the question that the text should answer"),
        _option("--out", metavar="FILE", type=Path, help="write an HTML report"),
    )  # fmt: skip
    _command(commands, "check", "give the verdict on one fact", _graph, _triple_or_file, _inferring)
    _command(
        commands,
        "predict",
        "rank new facts; one of the three is ?",
        _graph,
        _triple_or_file,
        _top("default: 10", 10),
    )
    _command(
        commands, "query", "answer a Datalog query", _graph, _text_or_file("query"), _inferring,
        _top("the stated answers, then the K best others however unsure"),
    )  # fmt: skip
    _command(
        commands, "rules", "list, search or export the rules", _graph,
        _option("--about", metavar="TEXT", help="the rules that bear on a topic"),
        _option("--format", metavar="NAME", choices=_FORMATS, help="%(choices)s"),
        _option("--constraints", action="store_true", help="list constraints instead"),
        _top("default: 30 on screen, all when exported"),
    )  # fmt: skip
    _command(
        commands, "infer", "write every confident new fact", _graph, _inferring,
        _option("--out", metavar="FILE", type=Path, required=True, help=".tsv, .csv, or else JSON Lines"),
    )  # fmt: skip
    _command(
        commands, "teach", "add aliases and example questions to an index",
        _option("graph", metavar="DIR"), _option("lessons", metavar="FILE", help="TOML"),
    )  # fmt: skip
    _command(
        commands, "info", "describe a graph", _graph, _top("how many suspects (default: 20)", 20),
        _option("--suspects", action="store_true", help="list the facts most likely to be wrong"),
    )  # fmt: skip
    _evaluations(commands.add_parser("eval", help="measure accuracy"))
    return parser


def _evaluations(parser: ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", required=True, metavar="KIND")
    folder = _option("folder", metavar="FOLDER", type=Path, help="train.tsv, valid.tsv, test.tsv")
    split = _option("--split", choices=["valid", "test"], default="test")
    out = _option("--out", metavar="DIR", type=Path, help="write the figures and each example")
    sample = _option("--sample", metavar="N", type=int, help="a seeded sample of the examples")
    _command(
        kinds, "link", "filtered MRR, Hits@k and AMRI", folder, split, _building, out,
        _option("--on", metavar="FOLDER", type=Path, help="test on another graph's entities"),
        _option("--no-labels", action="store_true", help="ignore the folder's labels.tsv"),
        _option("--classify", action="store_true", help="also score *_negatives.tsv"),
    )  # fmt: skip
    _command(
        kinds, "query", "MRR of ranked logical queries", folder, split, _building, sample, out,
        _option("examples", metavar="QUERIES", help="JSON Lines: query, hard"),
    )  # fmt: skip
    _command(
        kinds, "qa", "accuracy on questions", _graph, _building, _modelling, _inferring, sample, out,
        _option("examples", metavar="QUESTIONS", help="JSON Lines: question, answers"),
    )  # fmt: skip
    _command(
        kinds, "audit", "false passes and false alarms", _graph, _building, _inferring, sample, out,
        _option("examples", metavar="TEXTS", nargs="?", help="JSON Lines: text, passed (default: made "
"from the graph)"),
    )  # fmt: skip
