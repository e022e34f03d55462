"""Ask a knowledge graph in plain language, and audit any LLM's answer against it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rulellm.errors import InputError

if TYPE_CHECKING:
    from rulellm.reasoner import Reasoner

__version__ = "0.1.0"
__all__ = ["InputError", "Reasoner"]


def __getattr__(name: str) -> Any:
    if name == "Reasoner":  # imported late, so that the command line starts at once
        from rulellm.reasoner import Reasoner

        return Reasoner
    raise AttributeError(name)
