"""Matches the rows of the user's data with the samples of a genotype file."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from steadfit._base import InputError, Ints, counted, listing

_IDS_PREVIEWED = 20
_SHARE_IN_COMMON = 0.9


def read_sample_ids(path: Path) -> pd.Index[str]:
    """The IIDs of a .psam or .fam file. Without a header they are its second column."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    column, first = 1, 0
    while first < len(lines) and lines[first].startswith("#"):
        column = 0 if lines[first].startswith("#IID") else column
        first += 1
    try:
        ids = [line.split(None, column + 1)[column] for line in lines[first:] if line.strip()]
    except IndexError:
        ids = []
    if not ids:
        raise InputError(
            f"Cannot find the sample IDs in {str(path)!r}. Each line needs a family ID and a "
            "sample ID, unless a header begins with #IID."
        )
    return pd.Index(ids, dtype=object, name="sample")


def match_samples(samples: Any, known: pd.Index[str], path: Path) -> Ints:
    """Each ID's position in the file."""
    wanted = _as_text(samples)
    if wanted.equals(known) and known.is_unique:  # as is usual, and quick to see
        return np.arange(len(known))
    if wanted.has_duplicates:
        raise InputError(
            f"samples repeats {_some(wanted[wanted.duplicated()])}. Give each sample one row of "
            "the data."
        )
    is_first = ~known.duplicated()
    found = known[is_first].get_indexer(wanted)
    if (found < 0).any():
        lost = wanted[found < 0]
        remedy = "Drop those rows from the data before the fit."
        if lost.isin(known.str.lstrip("0")).any():
            remedy = "The file's IDs begin with zeros: read your table's as text, with dtype=str."
        elif len(lost) == len(wanted):
            remedy = f"Its IDs look like {known[0]!r}."
        raise InputError(
            f"{path.name} lacks {counted(len(lost), 'ID')} in samples: {_some(lost)}. {remedy}"
        )
    if not is_first.all() and len(twice := wanted[wanted.isin(known[~is_first])]):
        raise InputError(
            f"{path.name} has several samples with the ID {_some(twice)}. Give each its own, as "
            "PLINK 2's --update-ids does."
        )
    return np.flatnonzero(is_first)[found]


def lists_of(samples: pd.Index[str], columns: Mapping[str, Any]) -> dict[str, bool]:
    """The columns that list these samples, and whether each has them in their order.

    Leading zeros do not count, since a table that is read as numbers has lost them.
    """
    found: dict[str, bool] = {}
    wanted, known = list[str](), set[str]()
    for name, column in columns.items():
        head = _keys(islice(column, _IDS_PREVIEWED))
        begins_alike = head == _keys(samples[:_IDS_PREVIEWED])
        if begins_alike and samples.equals(pd.Index(np.asarray(column, object), dtype=object)):
            found[name] = True
            continue
        if not wanted:
            known = set(wanted := _keys(samples.tolist()))
        if 2 * len(known.intersection(head)) > len(head):
            keys = _keys(np.asarray(column, object).tolist())
            if len(known.intersection(keys)) >= _SHARE_IN_COMMON * len(wanted):
                found[name] = keys == wanted
    return found


def _keys(ids: Any) -> list[str]:
    return [_text_of(id).strip().lstrip("0") or "0" for id in ids]


def _as_text(samples: Any) -> pd.Index[str]:
    ids = np.asarray(samples, dtype=object)
    if ids.ndim != 1 or not len(ids):
        raise InputError('samples must hold one ID for each row of the data, as in data["IID"].')
    if (gaps := pd.isna(ids)).any():
        raise InputError(
            f"samples has no ID in {counted(int(gaps.sum()), 'row')}, the first at position "
            f"{gaps.argmax()}. Drop those rows from the data before the fit."
        )
    texts = [id.strip() if isinstance(id, str) else _text_of(id) for id in ids.tolist()]
    return pd.Index(texts, dtype=object)


def _text_of(value: object) -> str:
    """A column of whole numbers becomes one of floats once it has had a gap."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _some(ids: pd.Index[str]) -> str:
    return listing(list(ids.unique()), limit=5)
