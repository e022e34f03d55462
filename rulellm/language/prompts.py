"""Rendering the Jinja templates of ``prompts/`` as chat messages."""

from __future__ import annotations

import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from rulellm.errors import InputError
from rulellm.readers.tables import read_text

Messages = list[dict[str, str]]
_ROLE = re.compile(r"^### (system|user|assistant)\n", re.MULTILINE)


def _inert(value: Any) -> Any:
    """Users' text cannot start a turn or spell a model's control token."""
    if not isinstance(value, str):
        return value
    return re.sub(r"<\||\|>|</?(s|think)>|\[/?INST\]|#{3,}", " ", " ".join(value.split()))


@cache
def _template(name: str) -> Template:
    bundled = files("rulellm_prompts") / name
    text = (
        bundled.read_text("utf-8")
        if bundled.is_file() and not Path(name).is_absolute()
        else read_text(name)
    )
    environment = SandboxedEnvironment(
        undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_inert
    )
    return environment.from_string(text)


def render(name: str, **values: Any) -> Messages:
    try:
        parts = _ROLE.split(_template(name).render(**values))
    except TemplateError as error:
        raise InputError(f"{name}: {error}") from error
    turns = zip(parts[1::2], parts[2::2], strict=True) if parts[1:] else [("user", parts[0])]
    return [{"role": role, "content": content.strip()} for role, content in turns]
