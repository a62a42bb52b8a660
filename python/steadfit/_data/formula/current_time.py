"""New rows of a model whose terms change with time. At the time t, such a column is u · f(t)."""

from dataclasses import replace

import numpy as np

from steadfit._base import Floats, InputError
from steadfit._data.blocks import dense

from .clocks import clocks_of
from .encoder import Encoder
from .evaluation import Scope
from .layout import Block
from .varying import split_columns

_NANOSECONDS_A_DAY = 86_400e9


class CurrentTime:
    """It keeps any omitted columns, since it depends on the time whether a row needs them."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder = encoder.whole
        self._clocks = clocks_of(encoder.parsed)
        if not self._clocks:
            raise InputError(
                "This model's effects change with time, and its file does not say which column is "
                "the time. Fit it again, and save that."
            )
        timed = [column.timed for column in split_columns(encoder.parsed, encoder.layout)]
        self.columns = [j for j, block in enumerate(timed) if block.parts]  # those that vary
        self._timed = [timed[j] for j in self.columns]

    def of_rows(self) -> Encoder:
        """An encoder that needs no time, and gives u in the columns that vary."""
        whole, clocks = self._encoder, self._clocks

        def fixed(blocks: tuple[Block, ...]) -> tuple[Block, ...]:
            return tuple(column.fixed for column in split_columns(whole.parsed, {"": blocks}))

        layout, terms = dict(whole.layout), []
        for term in whole.parsed.terms:
            terms.append(replace(term, factors=tuple(f for f in term.factors if f not in clocks)))
            if terms[-1] != term:
                layout[term.label] = fixed(layout[term.label])
        factors = {e: factor for e, factor in whole.factors.items() if e not in clocks}
        parsed = replace(whole.parsed, terms=tuple(terms))
        return replace(whole, parsed=parsed, factors=factors, layout=layout)

    def of_times(self, times: Floats) -> Floats:
        """The f of each column that varies. The times are in the fit's units."""
        encoder, time = self._encoder, self._encoder.parsed.outcome["time"]
        (name,) = time.variables
        if time.code is not None:
            raise InputError(
                f"A time could mean {name} or {time.label}. Make {time.label} a column, use that "
                "on both sides of the ~, and fit again."
            )
        encoder.check_row_wise("other times", need_strata=False)
        is_duration = encoder.columns[name].dtype.kind == "m"  # type: ignore[union-attr]
        column = (times * _NANOSECONDS_A_DAY).round().astype("m8[ns]") if is_duration else times
        scope = Scope({name: column}, len(times), fitting=False)
        values = {clock: encoder.factors[clock].values(scope) for clock in self._clocks}
        columns = [dense(block.columns(values)[0]) for block in self._timed]
        return np.array(columns).reshape(len(columns), len(times)).T
