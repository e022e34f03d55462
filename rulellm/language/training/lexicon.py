"""Read and check the lexicon, whose format is in ``lexicon/README.md``."""

from __future__ import annotations

import re
import sys
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from rulellm.language.program import OPERATIONS, Node, trees

FOLDER = Path(__file__).with_name("lexicon")
KINDS = ("person", "org", "place", "thing", "value", "number", "date")
SLOT = re.compile(r"\{([a-z])(?::([^}]+))?\}")


@dataclass
class Entry:
    """The wording of one relation."""

    name: str
    ends: list[str]
    labels: list[str]
    forward: list[str]
    inverse_labels: list[str] = field(default_factory=list)
    backward: list[str] = field(default_factory=list)
    tail_nouns: list[str] = field(default_factory=list)
    head_nouns: list[str] = field(default_factory=list)
    ask_tail: list[str] = field(default_factory=list)
    ask_head: list[str] = field(default_factory=list)
    fellows: list[str] = field(default_factory=list)
    greater: list[str] = field(default_factory=list)
    less: list[str] = field(default_factory=list)
    most: list[str] = field(default_factory=list)
    least: list[str] = field(default_factory=list)
    one: bool = False
    symmetric: bool = False


@dataclass
class Field:
    """One file of the lexicon."""

    name: str
    types: dict[str, list[str]]
    relations: dict[str, Entry]
    questions: dict[str, str]
    statements: dict[str, str]


def load(path: Path) -> Field:
    """Read one field, raising ``ValueError`` with every fault found in it."""
    data = tomllib.loads(path.read_text(encoding="utf-8"))
    relations = {name: Entry(name, **entry) for name, entry in data["relations"].items()}
    found = Field(path.stem, data["types"], relations, data["questions"], data["statements"])
    faults = [f"type {name}: unknown kind" for name, t in found.types.items() if t[0] not in KINDS]
    for entry in relations.values():
        faults += [f"{entry.name}: {fault}" for fault in _entry_faults(entry, found)]
    for text, program in (found.questions | found.statements).items():
        faults += [f"{text!r}: {fault}" for fault in _program_faults(text, program, found)]
    if faults:
        raise ValueError("\n".join(f"{path}: {fault}" for fault in faults))
    return found


def _entry_faults(entry: Entry, found: Field) -> list[str]:
    faults = [f"unknown type {end}" for end in entry.ends if end not in found.types]
    if entry.name in OPERATIONS:
        faults.append("the name is a program step")
    phrases = entry.forward + entry.backward + entry.greater + entry.less
    for phrase in phrases + entry.ask_tail + entry.ask_head + entry.most + entry.least:
        if phrase.count("{}") != 1:
            faults.append(f"{phrase!r} needs one {{}}")
    for phrase in phrases:
        verb = phrase.split()[0]
        if not (verb.endswith("s") or "/" in verb or verb in ("had", "can", "will", "must", "may")):
            faults.append(f"{phrase!r} must start with a verb in -s, or past/base")
    return faults


def read_program(program: str, slots: dict[str, Node], relations: list[str]) -> list[Node]:
    """The trees of a written program; steps are numbered by the place of their relation."""

    def node(word: str) -> Node:
        if word in OPERATIONS:
            return Node(word)
        if word in slots:
            return slots[word]
        return Node("step", 2 * relations.index(word.rstrip("~")) + word.endswith("~"))

    return trees([node(word) for word in program.split()])


def _program_faults(text: str, program: str, found: Field) -> list[str]:
    slots = {slot: Node("mention") for slot, _ in SLOT.findall(text)}
    try:
        read_program(program, slots, list(found.relations))
    except ValueError as error:
        return [str(error)]
    return []


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(name, len(load(Path(name)).relations), "relations")
