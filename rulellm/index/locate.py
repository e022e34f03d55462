"""What ``GRAPH`` names: an index folder, a graph file, or the bundled example."""

from __future__ import annotations

import hashlib
import logging
import os
from importlib.resources import files
from pathlib import Path

from platformdirs import user_cache_path

from rulellm import __version__
from rulellm.errors import InputError
from rulellm.index import store
from rulellm.index.knowledge import Knowledge, Options, PathLike, build
from rulellm.readers.tables import read_text

log = logging.getLogger(__name__)


def locate(graph: PathLike) -> Knowledge:
    """Open an index. A graph file is indexed on first use, and cached by its content."""
    path = Path(graph)
    if graph == "example" and not (path / store.MANIFEST).is_file():
        path = Path(str(files("rulellm.example") / "graph.tsv"))
    if path.is_dir():
        return store.load(path)
    digest = hashlib.sha256(f"{__version__} {read_text(path)}".encode()).hexdigest()
    cached = Path(os.environ.get("RULELLM_CACHE") or user_cache_path("rulellm")) / digest[:32]
    try:
        return store.load(cached)
    except InputError:
        log.info("Indexing %s; this is done once.", graph)
    knowledge = build(path, Options())
    try:
        store.save(knowledge, cached)
    except InputError as error:
        log.warning("Not cached: %s", error)
    return knowledge
