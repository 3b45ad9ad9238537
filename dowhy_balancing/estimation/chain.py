"""Means under weights that are found in stages, each balanced to the weighted rows of the stage before.

Working backwards, a stage adds the noise about its regression, and hands that regression to the stage before
as its outcome (Bang and Robins, 2005; Viviano and Bradic, 2021).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._types import Array
from ..data import Population, TreatedSample
from ..estimands.carried import Carried
from ..inference.estimates import Errors, Estimates
from ..inference.influence import covariance
from ..methods import Recipe
from ..partitions import assigned
from ..weighting.fitting import fit_weights
from ..weighting.kinds import Weights
from ..weighting.stages import carried_back
from ..weighting.weighting import Weighting
from .estimate import Estimate
from .options import Options

#: A target row with no weight still needs the regression's value, which a share this small recovers.
_TRACE = 1e-30


@dataclass(frozen=True)
class Stage:
    """Weights for one arm. Its sample is `rows` of the whole, and so are the rows `sources` of its target."""

    weighting: Weighting
    rows: Array
    #: None in the first stage, whose target is no other's.
    sources: Array | None = None

    @property
    def arm(self) -> Weights:
        return self.weighting.used[0]

    @property
    def kept(self) -> Array:
        """The rows of the whole that have its weights."""
        return self.rows[self.arm.rows]

    def followed_by(
        self, sample: TreatedSample, rows: Array, arm: int, recipe: Recipe, name: str, relax: bool = False
    ) -> "Stage":
        """`sample` is `rows` of the whole, which include those that this stage has weighted."""
        places, shares = (
            np.searchsorted(rows, self.kept),
            np.where(self.arm.values == 0, _TRACE, self.arm.values),
        )
        # On the same rows the weights multiply, so that they are also right if each stage's propensity is.
        multiplies = len(places) == len(rows) and shares.min() > 0
        sample = replace(sample, base_weights=shares / sample.weights if multiplies else None)
        covariates = sample.covariates if len(places) == len(rows) else sample.covariates.take(places)
        target = Population(covariates, np.arange(len(places)), shares, internal=False)
        return Stage(fit_weights(sample, Carried(arm, target, name), recipe, relax), rows, self.kept)


def chained(stages: Sequence[Stage], y: Array, options: Options) -> Estimates:
    """The mean of `y` under the last stage's weights. `y` and `options` are on the whole sample."""
    value, terms = np.array([stages[-1].arm.values @ y[stages[-1].kept]]), {}
    for stage in reversed(stages):
        found = Estimate.of(stage.weighting, y[stage.rows], options.take(stage.rows)).by_arm[0]
        (errors,) = found.terms
        if stage.sources is not None:
            arm, scores, y = stage.arm, y[stage.sources], np.full(len(y), np.nan)
            y[stage.sources], errors = _handed_back(errors, found.values[0], arm.population.shares)
            if options.variance == "sandwich" and stage.weighting.sample.base_weights is not None:
                # The exact derivative also follows the noise through the weights that these multiply.
                factors = assigned(np.zeros(len(scores)), (arm.rows, arm.values)) / arm.population.shares
                y[stage.sources] = carried_back(np.nan_to_num(scores), y[stage.sources], factors)
                continue
        terms[errors] = np.ones((1, 1))
    return Estimates(value, terms)


def _handed_back(errors: Errors, value: float, shares: Array) -> tuple[Array, Errors]:
    """The regression on the target's rows, and the errors without the sampling of those."""
    influence = errors.rows()
    assert influence.outside is not None
    own, parts = replace(influence, outside=None), [each for each in errors.parts if each.key is not None]
    fitted = value - errors.bias[0] + influence.outside.columns[0] / shares
    return fitted, replace(errors, influence=own, sampling=covariance([own]), parts=parts)
