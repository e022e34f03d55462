"""JSON Lines."""

from __future__ import annotations

import json
import os
from typing import Any

from rulellm.errors import InputError
from rulellm.readers.tables import read_text

Record = dict[str, Any]


def read_records(path: str | os.PathLike[str], fields: dict[str, Any]) -> list[Record | InputError]:
    """An object a line, with an error in the place of each that lacks these typed ``fields``."""
    records: list[Record | InputError] = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
            json.dumps(record, ensure_ascii=False).encode()  # refuses half of a surrogate pair
        except (ValueError, RecursionError) as error:
            records.append(InputError(f"{path}, line {number}: not JSON ({error})."))
            continue
        wrong = [
            n
            for n, kind in fields.items()
            if not isinstance(record, dict) or not isinstance(record.get(n), kind)
        ]
        fault = (
            f"{path}, line {number}: expected an object with a valid "
            f"{' and '.join(map(repr, wrong))}."
        )
        records.append(InputError(fault) if wrong else record)
    if not records:
        raise InputError(f"{path}: the file is empty.")
    return records


def read_all(path: str | os.PathLike[str], fields: dict[str, Any]) -> list[Record]:
    """The same, where one faulty line spoils the whole."""
    records = []
    for record in read_records(path, fields):
        if isinstance(record, InputError):
            raise record
        records.append(record)
    return records
