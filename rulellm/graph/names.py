"""The ids, labels and descriptions of entities or relations."""

from __future__ import annotations

import unicodedata
from functools import cached_property

import polars as pl

from rulellm.errors import InputError, did_you_mean

# Editors put these in unasked, so they do not make another name.
_LOOKALIKES = {"\u00a0": " ", "\u2019": "'"}
_PLAIN = str.maketrans(_LOOKALIKES)


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).translate(_PLAIN)


def _keys(names: pl.Series) -> pl.Series:
    return names.str.normalize("NFC").str.replace_many(_LOOKALIKES).alias("key")


class Names:
    """Numbers things from 0. ``table`` has the columns id, label, description and aliases."""

    def __init__(self, table: pl.DataFrame, kind: str) -> None:
        self.table = table
        self.kind = kind

    def __len__(self) -> int:
        return self.table.height

    @cached_property
    def ids(self) -> list[str]:
        return self.table["id"].to_list()

    @cached_property
    def labels(self) -> list[str]:
        """Each label, or the id where there is none."""
        return self.table.select(pl.coalesce("label", "id")).to_series().to_list()

    @cached_property
    def descriptions(self) -> list[str]:
        return self.table["description"].fill_null("").to_list()

    @property
    def aliases(self) -> list[tuple[int, str]]:
        """The further labels of things that the labels file names more than once."""
        rows = self.table.select("aliases").with_row_index().explode("aliases")
        return rows.drop_nulls().rows()

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return dict(zip(_keys(self.table["id"]), range(len(self)), strict=True))

    def get(self, name: str) -> int | None:
        """The number of an id, in any spelling."""
        return self._numbers.get(_key(name))

    def number(self, name: str) -> int:
        """The number of an id, or of a label that only one thing has."""
        if (found := self.get(name)) is not None:
            return found
        same = _keys(self.table["label"]) == _key(name)
        matches = same.arg_true().to_list()
        if len(matches) == 1:
            return int(matches[0])
        if matches:
            ids = ", ".join(self.ids[i] for i in matches[:10])
            raise InputError(f"{name!r} is the label of several ids; use one of: {ids}")
        hint = did_you_mean(name, self.ids + self.table["label"].drop_nulls().to_list())
        raise InputError(f"The graph has no {self.kind} {name!r}.{hint}")

    def numbers(self, names: pl.Series) -> pl.Series:
        """The numbers of many ids at once, with -1 for an unknown one."""
        keys = _keys(self.table["id"])
        return _keys(names).replace_strict(
            keys, pl.int_range(len(self), eager=True), default=-1, return_dtype=pl.Int32
        )

    @classmethod
    def of(cls, ids: pl.Series, labels: pl.DataFrame | None, kind: str) -> Names:
        """Name the distinct ``ids`` in sorted order, so that row order never matters."""
        ids = ids.drop_nulls().unique().sort()
        table = ids.to_frame("id").with_columns(_keys(ids))
        table = table.unique("key", keep="last", maintain_order=True)
        if labels is None:
            labels = pl.DataFrame(schema=dict.fromkeys(("id", "label", "description"), pl.String))
        label, description = pl.col("label").drop_nulls(), pl.col("description").drop_nulls()
        labels = labels.group_by(_keys(labels["id"])).agg(
            label.first(), description.first(), aliases=label.slice(1)
        )
        return cls(
            table.join(labels, on="key", how="left", maintain_order="left").drop("key"), kind
        )
