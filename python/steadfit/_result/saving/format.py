"""Version 1 of the saved format. Files of every released version must load for good.

An optional key may be added. Any other change needs a new version number, and a reader that still
takes the old ones.
"""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta, Struct

from steadfit._base import Floats

FORMAT, FORMAT_VERSION = "steadfit", 1
SAVED_LEVEL = 0.95  # of a table's limits

Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Position = Annotated[int, Meta(ge=0, le=2**31 - 1)]


class Record(Struct, forbid_unknown_fields=True, omit_defaults=True, eq=False):
    pass


class Step(Record):
    """An operation on other steps, or a constant that JSON has no type for."""

    op: str
    args: list[Value]


Value = bool | int | float | str | Step


class Polynomial(Record, tag_field="type", tag="poly"):
    """Orthogonal by a three-term recurrence, or else raw."""

    degree: Annotated[int, Meta(ge=1, le=2_000)]
    alpha: list[float] | None = None
    norms: list[float] | None = None


class NaturalSpline(Record, tag_field="type", tag="ns"):
    knots: list[float]
    intercept: bool


class RestrictedSpline(Record, tag_field="type", tag="rcs"):
    knots: list[float]


Extrapolation = Literal["raise", "clip", "na", "zero", "extend"]


class BSpline(Record, tag_field="type", tag="bs"):
    knots: list[float]
    degree: Annotated[int, Meta(ge=0, le=50)]
    intercept: bool
    extrapolation: Extrapolation


class CubicSpline(Record, tag_field="type", tag="cr"):
    knots: list[float]
    cyclic: bool
    extrapolation: Extrapolation
    constraints: Floats | None = None


Basis = Polynomial | NaturalSpline | RestrictedSpline | BSpline | CubicSpline


class Variable(Record):
    """A column that new rows must have."""

    name: str
    type: Literal["number", "text", "category", "ordered", "date", "duration", "period"]
    levels: list[Value] | None = None
    unit: Annotated[str, Meta(pattern=r"^(?!dateutil)[\w+:/-]{1,64}$")] | None = None


class Factor(Record):
    label: str
    value: Value
    basis: Basis | None = None
    levels: list[Value] | None = None


class Coding(Record):
    """A factor's part in a block: some of its levels or columns, or contrasts of its levels."""

    factor: Position
    names: list[str]
    picks: list[Position] | None = None
    contrasts: Floats | None = None


class Term(Record):
    label: str
    blocks: list[list[Coding]]


class Strata(Record):
    factors: list[Factor]
    combinations: list[list[Position]]


class Formula(Record):
    text: str
    variables: list[Variable]
    factors: list[Factor]
    terms: list[Term]
    offsets: list[Factor]
    strata: Strata | None = None
    time: Factor | None = None  # the outcome's, if its column stands for the current time


class Model(Record):
    name: str
    link: str
    firth: bool
    intercept: bool
    takes_offset: bool
    has_strata: bool
    n: Count
    events: Count | None = None
    ties: str | None = None
    levels: list[Value] | None = None
    shape: Floats | None = None
    chosen_by: str | None = None


class Limits(Record):
    """The default ones, with the default tests."""

    lower: Floats
    upper: Floats
    statistic: Floats
    pvalue: Floats
    interval_method: str
    test_method: str


class Table(Record):
    names: list[str]
    estimate: Floats
    se: Floats
    df: Floats
    separation: dict[str, Annotated[int, Meta(ge=-1, le=1)]]
    limits: Limits | None = None


class AlikeTrials(Record):
    root: Floats
    df: Floats


class Covariance(Record):
    label: str
    root: Floats
    meat: Floats  # or one number, for that multiple of the identity
    prediction_df: Floats
    rows_have_own_df: bool
    blind: Floats | None = None
    alike_trials: AlikeTrials | None = None


class Correction(Record):
    estimate: Floats
    relative_covariance: Floats | None = None


class Omitted(Record):
    positions: list[Position]
    probe: Floats
    seen: Floats
    lowest: Floats
    highest: Floats


class Curve(Record):
    time: Floats
    log_hazard: Floats
    end: float
    # With time-varying effects: each step by itself, and the f of each column that varies.
    log_rise: Floats | None = None
    of_time: Floats | None = None


class Steps(Record, tag_field="type", tag="steps"):
    origin: float
    tolerance: Annotated[float, Meta(ge=0)]
    curves: list[Curve]
    strata: list[Value] | None = None


class Bands(Record):
    centre: Floats
    variance: Floats
    mean: Floats
    log_hazard_of_one_event: Floats
    at_risk: Floats


class Horizons(Record, tag_field="type", tag="times"):
    time: Floats
    log_hazard: Floats
    bands: Bands | None = None
    strata: list[Value] | None = None


class Saved(Record):
    model: Model
    columns: list[str]  # without the intercept, and with those omitted
    table: Table
    covariance: Covariance
    corrections: dict[Literal["flac", "flic"], Correction] | None = None
    omitted: Omitted | None = None
    formula: Formula | None = None
    baseline: Steps | Horizons | None = None
