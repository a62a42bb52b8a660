"""The equation of a saved model. Making one checks that the model's parts agree."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from steadfit._base import Floats, InputError, directions, listing
from steadfit._base.sizes import MAX_SPARSE_COLUMNS
from steadfit._data.blocks import dense
from steadfit._data.levels import NO_LEVELS, named_levels
from steadfit._data.omission import Omission
from steadfit._data.rows import INTERCEPT, NO_ROWS, Rows
from steadfit._inference.covariance.alike_trials import AlikeTrials
from steadfit._inference.covariance.blind import touches
from steadfit._inference.covariance.wald import sandwiched, variances_of, with_errors
from steadfit._inference.significance import Calibration, format_df, format_pvalue, wald_limits
from steadfit._models import Problem, Spec
from steadfit._models.catalogue import kind_named
from steadfit._result.equation import Equation, Sample
from steadfit._result.predictions.new_rows import NewRows, design_of, read_rows
from steadfit._result.predictions.risk import CORRECTIONS, Coefficients
from steadfit._result.survival.steps import Curves
from steadfit._summary.sheet import Sheet, number
from steadfit._summary.summary import choice_notes

from .baselines import loaded_baseline
from .checks import ascending, require, shaped
from .format import SAVED_LEVEL, Limits, Omitted, Saved
from .values import read_levels

_ANY = (np.nan, np.inf, -np.inf)
_NO_ROWS = "which a saved model does not hold"


class LoadedEquation(Equation):
    sandwich = None

    def __init__(self, saved: Saved) -> None:
        self._saved, self.problem = saved, _problem(saved)
        table, covariance, size = saved.table, saved.covariance, len(self.problem.names)
        require(tuple(table.names) == self.problem.names, "the names do not fit the columns")
        require(table.separation.keys() <= {*table.names}, "separation has an unknown name")
        self.coef, self.label = shaped(table.estimate, "estimate", size), covariance.label
        self.df = shaped(table.df, "df", size, least=0, allow=_ANY[:2])
        shaped(table.se, "se", size, least=0, allow=_ANY[:2])
        for name in ("lower", "upper", "statistic", "pvalue") if table.limits else ():
            shaped(getattr(table.limits, name), name, size, allow=_ANY)

        # The core's matrices are by columns, and a product's last digits depend on that.
        self._root = np.asfortranarray(shaped(covariance.root, "root", size, size))
        meat, blind = covariance.meat, covariance.blind
        self._meat = shaped(meat if meat.ndim else np.diag(np.full(size, meat)), "meat", size, size)
        self._blind = None if blind is None else shaped(blind, "blind", -1, size)
        self._df = float(shaped(covariance.prediction_df, "df", least=0, allow=_ANY[:2]))
        self.caveats = covariance.rows_have_own_df * (
            f"All limits have {format_df(self._df)} degrees of freedom, the fewest found in the "
            f"fit. Each row's own need the fitted rows, {_NO_ROWS}.",
        )
        self._alike_trials = None
        if alike := covariance.alike_trials:
            degrees = shaped(alike.df, "alike_trials", size, least=1, allow=(np.inf,))
            root = shaped(alike.root, "alike_trials", size, size)
            self._alike_trials = AlikeTrials(root, degrees)
        self._corrections: dict[str, Coefficients] = {}
        for kind, own in (saved.corrections or {}).items():
            relative = own.relative_covariance
            relative = None if relative is None else shaped(relative, kind, size, size)
            self._corrections[kind] = Coefficients(shaped(own.estimate, kind, size), relative)
        if saved.model.shape is not None:
            shaped(saved.model.shape, "shape", least=0, allow=(np.inf,))
        self._baseline = None
        if saved.baseline is not None:
            self._baseline = loaded_baseline(saved.baseline, self.problem, self.coef)

    def __reduce__(self) -> tuple[object, ...]:
        return LoadedEquation, (self._saved,)

    @property
    def sample(self) -> Sample:
        return Sample(self._saved.model.n, self._saved.model.events)

    @property
    def shape(self) -> float | None:
        shape = self._saved.model.shape
        return None if shape is None else float(shape)

    @property
    def separation(self) -> dict[str, int]:
        return dict(self._saved.table.separation)

    @property
    def root(self) -> Floats:
        return self._root

    @property
    def alike_trials(self) -> AlikeTrials | None:
        return self._alike_trials

    @cached_property
    def vcov(self) -> Floats:
        hidden = None if self._blind is None else touches(self._root, self._blind)
        return with_errors(sandwiched(self._root, self._meat, hidden), self._saved.table.se)

    @property
    def methods(self) -> dict[Hashable, str]:
        return {"interval": self._kept.interval_method, "pvalue": self._kept.test_method}

    @property
    def _kept(self) -> Limits:
        if self._saved.table.limits is None:
            raise InputError(
                "This model was kept without its default limits and tests, which need the fitted "
                "rows. Use conf_int(method='wald') and pvalues(method='wald'), or save the fit."
            )
        return self._saved.table.limits

    def limits(self, level: float, method: str | None, columns: list[int]) -> Floats:
        table = self._saved.table
        if _is_wald(method):
            limits = wald_limits(self.coef, table.se, self.df, level)
        elif level == SAVED_LEVEL:
            limits = self._kept.lower, self._kept.upper
        else:
            raise InputError(
                f"The default limits at level={level:g} need the fitted rows, {_NO_ROWS}. It has "
                f"those at {SAVED_LEVEL}, and conf_int(method='wald') at any level."
            )
        return np.column_stack(limits)[columns]

    def tests(self, method: str | None, columns: list[int]) -> tuple[Floats, Floats]:
        table = self._saved.table
        if _is_wald(method):
            return Calibration.plain(self.df[columns]).t_tests((self.coef / table.se)[columns])
        return self._kept.statistic[columns], self._kept.pvalue[columns]

    def rows(self, data: object, offset: object, *, strata: bool = False) -> NewRows:
        takes_offset = self._saved.model.takes_offset
        return read_rows(self.problem, takes_offset, _given(data), offset, strata=strata)

    def design(self, data: object) -> Floats:
        return dense(design_of(self.problem, _given(data))[0])

    def coefficients(self, kind: str) -> Coefficients:
        if kind not in CORRECTIONS:
            return Coefficients(self.coef)
        if CORRECTIONS[kind] not in self._corrections:
            raise InputError(
                f"The fit could not compute kind={kind!r}, so the saved model lacks it. Use "
                "kind='response' for Firth's own risks."
            )
        return self._corrections[CORRECTIONS[kind]]

    def group_means(self) -> None:
        return None

    def variances(self, gradients: Floats) -> Floats:
        return variances_of(gradients, self._root, self._meat, self._blind)

    def degrees(self, gradients: Floats) -> Floats:
        return np.full(len(gradients), self._df)

    def baseline(self, wanted_for: str) -> Curves:
        if self._baseline is None:
            raise InputError(
                f"{wanted_for} needs a baseline hazard, and this saved model has none. That takes "
                "cox() or fine_gray() of data in memory, with Efron's or Breslow's ties, saved "
                "without times=[]."
            )
        return self._baseline

    def sheet(self) -> Sheet:
        model, table, name = self._saved.model, self._saved.table, self.problem.spec.name
        counts = f"n = {model.n:,}" + (
            "" if model.events is None else f", events = {model.events:,}"
        )
        facts = [self.problem.encoder.formula] if self.problem.encoder else []
        facts.append(", ".join([counts, *self.problem.kind.wording.details]))
        numbers, notes = {"coef": self.coef, "se": table.se}, [f"Errors: {self.label}."]
        if kept := table.limits:
            numbers |= {"95% lower": kept.lower, "95% upper": kept.upper, "p": kept.pvalue}
            notes[0] += f" Limits: {kept.interval_method}. Tests: {kept.test_method}."
        cells = (map(format_pvalue if key == "p" else number, v) for key, v in numbers.items())
        rows = list(zip(table.names, *cells, strict=True))
        if table.separation:
            notes.append(f"Finite only through the penalty: {directions(table.separation)}.")
        notes += choice_notes(self.problem)
        title = f"{name[0].upper()}{name[1:]}, saved without its rows"
        return Sheet(title, facts, ["", *numbers], rows, notes)

    def saved(self, times: object, limits: bool) -> Saved:
        if times is not None:
            raise InputError(f"times= needs the fitted rows, {_NO_ROWS}. Save the fit with it.")
        table = self._saved.table
        return self._saved if limits else replace(self._saved, table=replace(table, limits=None))


def _given(data: object) -> object:
    if data is None:
        raise InputError(f"Without data this is for the fitted rows, {_NO_ROWS}. Pass data.")
    return data


def _is_wald(method: str | None) -> bool:
    if method is not None and str(method) != "wald":
        raise InputError(
            f"method={listing([method])} is not one that works without the fitted rows, "
            f"{_NO_ROWS}. Leave it out, or use method='wald'."
        )
    return method is not None


def _problem(saved: Saved) -> Problem:
    model, columns = saved.model, tuple(saved.columns)
    require(len(columns) <= MAX_SPARSE_COLUMNS, "it has too many columns")
    levels = NO_LEVELS
    if model.levels is not None:
        levels = named_levels(read_levels(model.levels), are_ordered=True)
    kind = kind_named(model.name, model.link, model.ties, levels)
    omission = None if saved.omitted is None else _omission(saved.omitted, columns)
    require(saved.formula or not kind.varies_with_time, "this model needs a formula")
    encoder = None
    if saved.formula is not None:
        from .formulas import loaded_encoder  # it brings pandas and formulaic

        encoder = loaded_encoder(saved.formula)
        require(kind.varies_with_time or not saved.formula.time, "this model can have no time")
        require(encoder.names == columns, "the formula does not give the columns")
        encoder = encoder if omission is None else encoder.without(omission)
    kept = columns if omission is None else tuple(columns[j] for j in omission.kept)
    labels = saved.baseline and saved.baseline.strata
    return Problem(
        Spec(kind, model.firth, model.intercept, None),
        Rows(np.empty(0), strata=NO_ROWS if model.has_strata else None),
        (INTERCEPT,) * model.intercept + kept,
        NO_ROWS,
        encoder,
        strata_levels=np.array(read_levels(labels), object) if labels else None,
        omission=omission,
        chosen_by=model.chosen_by,
    )


def _omission(omitted: Omitted, columns: tuple[str, ...]) -> Omission:
    require(all(j < len(columns) for j in omitted.positions), "an omitted column is not listed")
    lowest = shaped(omitted.lowest, "lowest", -1, allow=_ANY[1:])
    return Omission(
        columns,
        dict.fromkeys(omitted.positions, ()),
        shaped(omitted.probe, "probe", len(columns)),
        ascending(omitted.seen, "seen"),
        lowest,
        shaped(omitted.highest, "highest", len(lowest), allow=_ANY[1:]),
    )
