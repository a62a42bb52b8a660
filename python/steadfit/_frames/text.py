"""The ways in which text columns mislead: markers, look-alike levels and numbers in disguise."""

import re
import unicodedata
from dataclasses import replace

from .._errors import InputError
from .._wording import listing
from .labels import Labels

_MISSING = frozenset(
    {"", "n/a", "n.a.", "n.a", "#n/a", "#na", "<na>", "nan", "null", "#null!", "\\n"}
)
# These often mean "missing", but NA is also a region and "missing" a deliberate group.
_DOUBTFUL = frozenset(
    {"na", "missing", "(missing)", "not available", ".", "..", "?", "-", "--", "---", "–", "—"}
    | {"#value!", "#div/0!", "#ref!", "#num!", "#name?"}
)
_DIGITS = r"[-+−(]?[$€£]?\s*[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?\s*[%$€£)]?"  # noqa: RUF001
_NUMBER = re.compile(_DIGITS)
_MEASUREMENT = re.compile(rf"[<>≤≥=~\s]*{_DIGITS}[^\d]{{0,12}}")
_DATE = re.compile(r"\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}(?:[ T].*)?")
_PLAIN_NUMBER = re.compile(r"-?[0-9]*\.?[0-9]+")
_LEVELS_SAMPLED = 2_000
# Up to here, labels such as "10 mg" or "<50" are taken for groups.
_MOST_GROUPS = 12


def folded(text: str) -> str:
    """What is left of text without its case, spacing and invisible characters."""
    if not text.isascii():
        visible = (c for c in text if unicodedata.category(c) != "Cf")
        text = unicodedata.normalize("NFKC", "".join(visible))
    return " ".join(text.casefold().split())


def without_markers(labels: Labels) -> Labels:
    """Turn blanks and the likes of "n/a" into missing values."""
    levels = labels.levels
    markers = {v for v in levels if isinstance(v, str) and v.strip().lower() in _MISSING}
    if not markers:
        return labels
    kept = labels.keep([i for i, level in enumerate(levels) if level not in markers])
    return replace(kept, markers=tuple(sorted(markers)))


def check_levels(labels: Labels, subject: str) -> None:
    """Refuse text whose levels are probably not the groups that were meant."""
    if labels.declared or not labels.levels or not isinstance(labels.levels[0], str):
        return
    keys = [folded(level) for level in labels.levels]
    distinct = set(keys)
    declare = "a categorical dtype, or C(x, levels=[...]) in a formula, says so"
    if doubtful := distinct & (_DOUBTFUL - {"-"} if "+" in distinct else _DOUBTFUL):
        found = [level for level, key in zip(labels.levels, keys, strict=True) if key in doubtful]
        raise InputError(
            f"{subject} has {listing(found)}, which may stand for a missing value. If so, replace "
            f"it with None, and those rows are dropped. If it is a real group, {declare}."
        )
    keys = [key.rstrip(".,;: ") or key for key in keys]
    if len(set(keys)) < len(keys):
        spellings: dict[str, list[str]] = {}
        for level, key in zip(labels.levels, keys, strict=True):
            spellings.setdefault(key, []).append(level)
        alike = [level for group in spellings.values() if len(group) > 1 for level in group]
        raise InputError(
            f"{subject} has levels that differ only in case, spacing or final punctuation: "
            f"{listing(alike, 8)}. Give each group one spelling. If they are different groups, "
            f"{declare}."
        )


def refuse_disguised(labels: Labels, subject: str, alternative: str = "") -> None:
    """Refuse text that holds numbers or dates."""
    if labels.declared:
        return
    sample = labels.used().levels[:_LEVELS_SAMPLED]
    texts = [str(level).strip() for level in sample]
    many = len(texts) > _MOST_GROUPS
    if many and 2 * sum(bool(_DATE.fullmatch(text)) for text in texts) > len(texts):
        raise InputError(
            f"{subject} holds dates as text, such as {listing(sample[:3])}. Convert it with "
            f"pandas.to_datetime, and subtract a starting date.{alternative}"
        )
    measurements = sum(bool(_MEASUREMENT.fullmatch(text)) for text in texts)
    if 2 * measurements >= len(texts) and (many or any(map(_NUMBER.fullmatch, texts))):
        # The cause may lie in a row that was dropped, such as one of units.
        odd = [level for level in labels.levels if not _PLAIN_NUMBER.fullmatch(level)]
        odd.sort(key=lambda level: bool(_NUMBER.fullmatch(level)))  # "<0.1" before all the "1,5"
        raise InputError(
            f"{subject} holds numbers as text, such as "
            f"{listing([*labels.markers, *odd] or sample)}. Correct such values and convert it "
            "with pandas.to_numeric, or read the file with the right decimal=, thousands= and "
            f"na_values=.{alternative}"
        )
