"""What users teach: other names for relations and entities, and questions with their queries."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Sequence

from rulellm.errors import InputError
from rulellm.graph import Graph
from rulellm.readers.tables import read_text
from rulellm.reason.query import resolve
from rulellm.rules.grammar import parse_query

Lesson = dict[str, str]  # its kind, the user's words, and what they mean
_KINDS = ("relations", "inverses", "entities", "questions")


def read_lessons(path: str | os.PathLike[str], graph: Graph) -> list[Lesson]:
    try:
        tables = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}") from error
    lessons = []
    for kind, table in tables.items():
        if kind not in _KINDS or not isinstance(table, dict):
            raise InputError(f"{path}: {kind!r} is not one of the tables {', '.join(_KINDS)}.")
        for key, value in table.items():
            texts = value if isinstance(value, list) and kind != "questions" else [value]
            try:
                if not all(isinstance(text, str) and text.strip() for text in texts):
                    raise InputError("expected text in quotes.")
                if kind == "questions":
                    lessons.append(
                        {
                            "kind": kind,
                            "words": key,
                            "means": str(resolve(graph, parse_query(value))),
                        }
                    )
                    continue
                names = graph.entities if kind == "entities" else graph.relations
                lessons += [
                    {"kind": kind, "words": text, "means": names.ids[names.number(key)]}
                    for text in texts
                ]
            except InputError as error:
                raise InputError(f"{path}, [{kind}] {key}: {error}") from None
    return lessons


def of_kind(lessons: Sequence[Lesson], kind: str) -> list[tuple[str, str]]:
    return [(lesson["words"], lesson["means"]) for lesson in lessons if lesson["kind"] == kind]
