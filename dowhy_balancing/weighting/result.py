"""From an estimate to the `Effect` that a user sees."""

from ..inference.effect import Effect, Ratio
from ..inference.variance import count_clusters
from .bootstrap import bootstrapped
from .estimate import Estimate
from .report import details, title
from .robustness import Robustness


def effect_of(estimate: Estimate) -> Effect:
    analysis, weighting = estimate.analysis, estimate.weighting
    uncertainty = bootstrapped(estimate) if analysis.variance == "bootstrap" else estimate.uncertainty
    lines, heading = details(weighting), title(weighting, estimate.model is not None)
    if analysis.clusters is not None:
        lines["Clusters"] = f"{count_clusters(analysis.clusters):,}"
    if analysis.scale == "difference":
        return Effect(estimate.value, uncertainty, heading, lines, Robustness(estimate))
    heading += ", as a risk ratio" if analysis.scale == "risk_ratio" else ", as an odds ratio"
    return Ratio(estimate.value, uncertainty, heading, lines, Robustness(estimate))
