"""Survival and incidence curves. Their times are taken one by one, so that memory does not grow with their
number."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .._types import Array
from ..diagnostics.result import EffectSource
from ..estimation.index_model import IndexModel
from ..inference.effect import Effect
from ..inference.effects import simultaneous_level
from ..inference.estimates import Estimates
from ..inference.influence import sketch
from ..progress import progress
from .follow_up import Cohort
from .time_to_event import Risk


def curves(
    cohort: Cohort, times: Array, code: int | None, level: float | None, simultaneous: bool
) -> pd.DataFrame:
    """The incidence of one cause or, for None, the survival free of all."""
    sample, options, tables = cohort.weighting.sample, cohort.options, {}
    if options.outcome_model is not None:
        raise ValueError(
            "Curves take no outcome model, which could make them rise and fall. Leave it out, or use `risk`."
        )
    arms = cohort.arms_until(times.max())
    effects: dict[int | None, list[Effect]] = {arm.arm: [] for arm in arms}
    sketches: dict[int | None, list[Array]] = {arm.arm: [] for arm in arms}
    for time in progress(times if level is not None else (), "Curves"):
        estimate = Risk(cohort, time, code).estimate(cohort.weighting, options)
        estimate = replace(
            estimate, spare=IndexModel(cohort.score(code or cohort.main_causes[0]), estimate.outcome)
        )
        found = estimate.solved(arms)[0]
        for at, arm in enumerate(arms):
            effects[arm.arm].append(
                EffectSource(estimate).of_arm(arm, Estimates.of(found.values[[at]], found[at].errors))
            )
            sketches[arm.arm] += [sketch(found[at].influences()[0])] if simultaneous else []
    for arm in arms:
        own = cohort.of(arm)
        table = pd.DataFrame({"estimate": own.incidence(times, code)}, pd.Index(times, name="time"))
        if level is not None:
            matrix = np.array(sketches[arm.arm])
            each = simultaneous_level(matrix @ matrix.T, level)[0] if simultaneous else level
            table[["std_error", "lower", "upper"]] = [
                (effect.std_error, *effect.conf_int(each)) for effect in effects[arm.arm]
            ]
        if code is None:
            flipped = {"estimate": "estimate", "lower": "upper", "upper": "lower"}
            table = table.assign(
                **{name: 1 - table[other] for name, other in flipped.items() if name in table}
            )
        table["at_risk"] = own.sum_at_risk(np.ones(len(own.time), dtype=int), times).astype(int)
        table["events"] = np.searchsorted(own.time[own.ended(code)], times, "right")
        tables[sample.treatment.labels[arm.arm or 0]] = table
    return pd.concat(tables, names=["arm"])
