"""Estimates and p-values as a paper prints them."""

import math

from steadfit._summary.sheet import number, ratio
from steadfit._summary.summary import NOT_CONVERGED

from .lines import GAP_MARK, MARK, Cell


def estimate_text(cell: Cell, is_ratio: bool, digits: int = 2) -> str:
    """As in `1.31 (0.01 to 12.40)†`. A narrow interval gets more decimals."""
    if cell.effect is None:
        return cell.remark
    effect = cell.effect
    values = effect.estimate, effect.lower, effect.upper
    width = effect.upper - effect.lower
    if is_ratio:  # a small ratio gets significant figures anyway
        width *= max(math.exp(min(effect.estimate, 700)), 0.1)
    elif not width > 0:
        width = abs(effect.estimate)
    if width > 0:
        digits = max(digits, math.ceil(-math.log10(min(width / 2, 1))))
    text = _ratio if is_ratio else _decimal
    estimate, lower, upper = (NOT_CONVERGED if math.isnan(v) else text(v, digits) for v in values)
    has_no_limits = math.isnan(effect.se) and math.isnan(effect.lower)  # a profile needs no error
    interval = "error not estimable" if has_no_limits else f"{lower} to {upper}"
    return f"{estimate} ({interval}){MARK * effect.separated}{GAP_MARK * cell.has_gap}"


def cell_pvalue_text(cell: Cell) -> str:
    return NOT_CONVERGED if cell.test_failed else pvalue_text(cell.pvalue)


def pvalue_text(pvalue: float) -> str:
    if math.isnan(pvalue):
        return ""
    return "<0.001" if pvalue < 0.001 else f"{pvalue:.3f}"


def _ratio(log_ratio: float, digits: int) -> str:
    if math.log(0.1) <= log_ratio < math.log(100):
        return f"{math.exp(log_ratio):.{digits}f}"
    return ratio(log_ratio, max(digits, 2) if log_ratio < 0 else digits + 1)


def _decimal(value: float, digits: int) -> str:
    is_plain = digits <= 6 and abs(value) < 1e9
    text = f"{value:.{digits}f}" if is_plain else number(value, 4)
    return f"−{text[1:]}" if float(text) < 0 else text.removeprefix("-")
