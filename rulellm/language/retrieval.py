"""Choosing the rules and facts to show a model, under a preset from ``retrievers/``."""

from __future__ import annotations

import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from rulellm.errors import InputError, did_you_mean
from rulellm.readers.tables import read_text
from rulellm.results import Proof

DEFAULT = "rules-paths"


@dataclass(frozen=True)
class Preset:
    prompt: str = "answer.jinja"  # in ``prompts/``, or a path from the preset's own folder
    rules: int = 0  # retrieved through FAISS
    paths: int = 0  # answers whose grounded paths are shown
    triples: int = 0  # facts about the question's entities, nearest first
    conclusions: bool = False  # also show what the rules conclude from the paths

    @classmethod
    def load(cls, name: str) -> Preset:
        """A bundled preset by name, or the user's own by path."""
        folder = files("rulellm_retrievers")
        known = sorted(f.name[:-5] for f in folder.iterdir() if f.name.endswith(".toml"))
        if name not in known and not name.endswith(".toml"):
            raise InputError(
                f"No retriever {name!r}; there are {', '.join(known)}.{did_you_mean(name, known)}"
            )
        text = (folder / f"{name}.toml").read_text("utf-8") if name in known else read_text(name)
        try:
            settings = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{name}: {error}") from error
        for key, value in settings.items():
            if key not in cls.__annotations__ or type(value) is not type(getattr(cls, key)):
                raise InputError(
                    f"{name}: {key} = {value!r} is not a setting; there are "
                    f"{', '.join(cls.__annotations__)}."
                )
        if (
            name not in known
            and (own := Path(name).parent / settings.get("prompt", cls.prompt)).is_file()
        ):
            settings["prompt"] = str(own.resolve())
        return cls(**settings)


def steps(proofs: Sequence[Proof]) -> Iterator[Proof]:
    """Every step of some proofs, premises before conclusions."""
    for proof in proofs:
        yield from steps(proof.because)
        yield proof
