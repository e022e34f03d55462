"""Triples and labels from delimited text, data frames and iterables. Every cell stays text."""

from __future__ import annotations

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from rulellm.errors import InputError

Source = str | os.PathLike[str] | Iterable[Any]
Columns = dict[str, set[str]]

TRIPLES: Columns = {
    "head": {"head", "subject", "source", "from", "start", "src", "subj", "entity1", "h", "s"},
    "relation": {"relation", "predicate", "relationship", "property", "type", "edge", "label"}
    | {"rel", "pred", "r", "p"},
    "tail": {"tail", "object", "target", "to", "end", "value", "dst", "obj", "entity2", "t", "o"},
}
LABELS: Columns = {
    "id": {"id", "entity", "identifier", "key", "iri", "uri"},
    "label": {"label", "name", "title"},
    "description": {"description", "desc", "comment", "definition"},
}
_SEPARATORS = "\t|;,"
_SAMPLE = 200  # lines that decide the separator and the header


def read_text(path: str | os.PathLike[str]) -> str:
    """A UTF-8 file's text, with any kind of line end."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from error


def read_triples(source: Source) -> pl.DataFrame:
    """The columns head, relation and tail, from paths, a data frame or rows."""
    if isinstance(source, str | os.PathLike):
        return _read(source, TRIPLES, 3)
    if hasattr(source, "columns"):
        return _from_frame(source)
    rows = list(source)
    if rows and all(isinstance(row, str | os.PathLike) for row in rows):
        return pl.concat([read_triples(row) for row in rows])
    return _from_rows(rows)


def read_rows(path: str | os.PathLike[str]) -> list[tuple[str, str, str] | InputError]:
    """Triples to be answered one by one, with an error in the place of each faulty row."""
    rows = _read_leniently(path, TRIPLES, 3).iter_rows()
    return [InputError(f"{path}, {row[3]}") if row[3] else row[:3] for row in rows]


def read_labels(path: str | os.PathLike[str]) -> pl.DataFrame:
    """The columns id, label and description; the last two may be null."""
    return _read(path, LABELS, 1)


def _from_frame(frame: Any) -> pl.DataFrame:
    names = list(frame.columns)
    order = _header([str(name) for name in names], TRIPLES, 3)
    if order is None and len(names) != 3:
        raise InputError(f"Name three columns head, relation and tail; the frame has {names}.")
    if isinstance(frame, pl.DataFrame) and frame.height and set(frame.dtypes) == {pl.String}:
        named = zip(TRIPLES, order or range(3), strict=True)
        table = frame.select(
            pl.nth(i).str.strip_chars().replace("", None).alias(n) for n, i in named
        )
        if not any(table.null_count().row(0)):
            return table
    columns = (frame[names[i]].to_list() for i in order or range(3))
    return _from_rows(zip(*columns, strict=True))


def _from_rows(rows: Iterable[Any]) -> pl.DataFrame:
    cells = []
    for number, row in enumerate(rows, 1):
        parts = list(row) if isinstance(row, Iterable) and not isinstance(row, str | dict) else []
        text = ["" if _missing(part) else str(part).strip() for part in parts]
        if len(text) != 3 or not all(text):
            raise InputError(f"Row {number}: expected a head, a relation and a tail, not {row!r}.")
        cells.append(text)
    if not cells:
        raise InputError("There are no facts in the rows given.")
    return pl.DataFrame(cells, schema=dict.fromkeys(TRIPLES, pl.String), orient="row")


def _missing(cell: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA compares to neither True nor False.
    return cell is None or str(cell == cell) != "True"


def _header(cells: list[str], columns: Columns, needed: int) -> list[int] | None:
    """Where each column stands, if ``cells`` name them; -1 for an optional one that is absent."""
    words = [re.sub(r"[\W_]", "", cell.casefold()) for cell in cells]
    stems = [re.sub(r"(?<=...)(id|name|entity|node|type)$", "", word) for word in words]
    order = []
    for name, aliases in columns.items():
        at = [i for i, word in enumerate(words) if {word, stems[i]} & aliases]
        order.append(min(at, key=lambda i: words[i] != name, default=-1))
    found = [i for i in order if i >= 0]
    if -1 in order[: max(2, needed)] or len(set(found)) < len(found):
        return None
    return order


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Line numbers and cells. Only a CSV cell may span lines, so a stray quote swallows nothing."""
    if separator in "\t|":
        for number, line in enumerate(io.StringIO(text), 1):
            yield number, line.rstrip("\n").split(separator)
        return
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for row in reader:
            yield number, row
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {number}: a quote is never closed.") from error


def _width(cells: list[str]) -> int:
    return max((i + 1 for i, cell in enumerate(cells) if cell.strip()), default=0)


def _separator(head: str, needed: int) -> str:
    """The separator that splits the most lines into the same, sufficient, number of cells."""

    def fit(separator: str) -> tuple[int, int]:
        widths = Counter(_width(cells) for _, cells in _rows(head, separator))
        split = sum(count for width, count in widths.items() if width > 1)
        if needed < 3:
            return split, split
        return max((n for width, n in widths.items() if width >= needed), default=0), split

    # A name may hold commas or semicolons, but hardly ever a tab.
    return "\t" if 2 * fit("\t")[1] > len(head.strip().splitlines()) else max(_SEPARATORS, key=fit)


def _split(text: str, separator: str) -> pl.DataFrame:
    """A row a line: its number and its trimmed cells."""
    cell = pl.element().str.strip_chars()
    if separator in ",;" and '"' in text:
        schema = {"line": pl.UInt32(), "cells": pl.List(pl.String)}
        rows = pl.DataFrame(list(_rows(text, separator)), schema=schema, orient="row")
    else:
        lines = pl.Series("cells", [text]).str.split("\n").explode().to_frame()
        rows = lines.with_row_index("line", 1).with_columns(pl.col("cells").str.split(separator))
        if '"' in text:  # spreadsheets quote tab-separated cells too
            inner = cell.str.extract(r'^"((?:[^"]|"")*)"$').str.replace_all('""', '"', literal=True)
            cell = pl.coalesce(inner, cell)
    return rows.with_columns(pl.col("cells").list.eval(cell))


def _read(path: str | os.PathLike[str], columns: Columns, needed: int) -> pl.DataFrame:
    table = _read_leniently(path, columns, needed)
    for fault in table["fault"].drop_nulls().head(1):
        raise InputError(f"{path}, {fault}")
    return table.drop("fault")


def _read_leniently(path: str | os.PathLike[str], columns: Columns, needed: int) -> pl.DataFrame:
    """The table, with a column "fault" that says what is wrong with a row."""
    text = read_text(path)
    try:
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise InputError(f"line {line}: a NUL byte, so not UTF-8 text. Save it as UTF-8.")
        separator = _separator("".join(islice(io.StringIO(text[:100_000]), _SAMPLE)), needed)
        table = _table(_split(text, separator), columns, needed)
    except InputError as error:
        raise InputError(f"{path}, {error}") from None
    if table.is_empty():
        raise InputError(f"{path}: there are no rows of {', '.join(columns)} in it.")
    return table


def _table(rows: pl.DataFrame, columns: Columns, needed: int) -> pl.DataFrame:
    cells = pl.col("cells")
    rows = rows.filter(cells.list.eval(pl.element() != "").list.any())
    top = rows.head(_SAMPLE)["cells"].to_list()
    margin = min((next(i for i, c in enumerate(row) if c) for row in top), default=0)
    order, width, skip = list(range(margin, margin + 3)), margin + 3, 0
    for at, row in enumerate(top[:10]):
        if named := _header(row, columns, needed):
            order, width, skip = named, len(row), at + 1
            break
        if sum(map(bool, row)) >= 3:  # data; shorter lines can only be a title above a header
            break
    rows = rows.slice(skip)
    if skip:
        rows = rows.filter(cells != top[skip - 1])  # the header again, where files were joined
    picked = {
        name: cells.list.get(i, null_on_oob=True).replace("", None)
        if i >= 0
        else pl.lit(None, pl.String)
        for name, i in zip(columns, order, strict=True)
    }
    short = pl.any_horizontal(column.is_null() for column in list(picked.values())[:needed])
    long = cells.list.slice(width).list.eval(pl.element() != "").list.any()
    fault = pl.format(
        "line {}: expected {} columns ({}), {}: {}",
        "line",
        pl.lit(width - margin),
        pl.lit(", ".join(columns)),
        pl.when(long)
        .then(pl.lit("found more; quote a name that holds the separator, or add a header"))
        .otherwise(pl.lit("but one is missing or empty")),
        cells.list.join(" | ").str.slice(0, 120),
    )
    faults = rows.filter(short | long).select("line", fault=fault)
    return (
        rows.select("line", **picked)
        .join(faults, "line", "left", maintain_order="left")
        .drop("line")
    )
