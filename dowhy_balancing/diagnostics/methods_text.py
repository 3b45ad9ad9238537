"""A methods paragraph, from the options that an analysis used."""

import platform
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import fields
from importlib.metadata import version

import numpy as np

from ..errors import listing
from ..estimation.options import Options
from ..features import FeatureBlock
from ..weighting.weighting import Weighting

#: By key, how a work is cited and how it is listed. The sentences below cite one as [key].
_WORKS = {
    "act": (
        "Ben-Michael et al. 2021",
        "Ben-Michael, Feller, Hirshberg and Zubizarreta (2021). The balancing act in causal "
        "inference. arXiv:2110.14831.",
    ),
    "entropy": (
        "Hainmueller 2012",
        "Hainmueller (2012). Entropy balancing for causal effects. Political Analysis 20.",
    ),
    "stable": (
        "Zubizarreta 2015",
        "Zubizarreta (2015). Stable weights that balance covariates for estimation with incomplete "
        "outcome data. Journal of the American Statistical Association 110.",
    ),
    "tan": (
        "Tan 2020",
        "Tan (2020). Regularized calibrated estimation of propensity scores with model "
        "misspecification and high-dimensional data. Biometrika 107.",
    ),
    "cbps": (
        "Imai and Ratkovic 2014",
        "Imai and Ratkovic (2014). Covariate balancing propensity score. Journal of the Royal "
        "Statistical Society B 76.",
    ),
    "ipw": (
        "Lunceford and Davidian 2004",
        "Lunceford and Davidian (2004). Stratification and weighting via the propensity score in "
        "estimation of causal treatment effects. Statistics in Medicine 23.",
    ),
    "kernel": (
        "Kallus 2020",
        "Kallus (2020). Generalized optimal matching methods for causal inference. Journal of "
        "Machine Learning Research 21.",
    ),
    "energy": (
        "Huling and Mak 2024",
        "Huling and Mak (2024). Energy balancing of covariate distributions. Journal of Causal Inference 12.",
    ),
    "overlap": (
        "Li et al. 2018",
        "Li, Morgan and Zaslavsky (2018). Balancing covariates via propensity score weighting. "
        "Journal of the American Statistical Association 113.",
    ),
    "dml": (
        "Chernozhukov et al. 2018",
        "Chernozhukov and others (2018). Double/debiased machine learning for treatment and "
        "structural parameters. Econometrics Journal 21.",
    ),
    "late": (
        "Imbens and Angrist 1994",
        "Imbens and Angrist (1994). Identification and estimation of local average treatment "
        "effects. Econometrica 62.",
    ),
    "dynamic": (
        "Viviano and Bradic 2021",
        "Viviano and Bradic (2021). Dynamic covariate balancing. arXiv:2103.01280.",
    ),
    "staggered": (
        "Callaway and Sant'Anna 2021",
        "Callaway and Sant'Anna (2021). Difference-in-differences with multiple time periods. "
        "Journal of Econometrics 225.",
    ),
    "raking": (
        "Deville and Särndal 1992",
        "Deville and Särndal (1992). Calibration estimators in survey sampling. Journal of the "
        "American Statistical Association 87.",
    ),
    "pool": (
        "Barnard and Rubin 1999",
        "Barnard and Rubin (1999). Small-sample degrees of freedom with multiple imputation. Biometrika 86.",
    ),
    "score": (
        "Clivio et al. 2026",
        "Clivio, D'Amour, Franks, Bruns-Smith, Holmes and Feller (2026). Deconfounding scores and "
        "representation learning for causal effect estimation with weak overlap. arXiv:2604.00811.",
    ),
}
_METHODS = {
    "auto": "balancing weights [act]",
    "entropy": "entropy balancing [entropy]",
    "stable": "stable balancing weights [stable]",
    "calibrated": "calibrated inverse propensity weights [tan]",
    "cbps": "the covariate balancing propensity score [cbps]",
    "logistic": (
        "normalised inverse propensity weights, from a logistic model fitted by maximum likelihood [ipw]"
    ),
    "minimax": "minimax linear weights [act]",
    "lasso": "the balancing weights that are dual to the lasso [act]",
    "regression": "the weights that least squares implies [act]",
    "kernel": "kernel balancing [kernel]",
    "energy": "energy balancing [energy]",
    "lipschitz": "weights that limit the transport distance to the target [kernel]",
}
_FEATURES = {
    "Means": "means",
    "Trees": "nodes of boosted trees for the treatment",
    "AdaptiveSplines": "spline terms that predict the treatment",
    "Ramps": "ramps across deciles",
    "Interactions": "products",
    "Kernel": "kernel features",
    "Dose": "functions of the dose",
    "Crossed": "products with the dose",
}
_DESIGNS = {
    "instrument": (
        "The weights balanced the arms of an instrument, and its effect on the outcome was divided "
        "by that on the treatment [late]. The interval is Anderson and Rubin's."
    ),
    "rate": "Each arm's rate is its weighted total outcome over its weighted total exposure.",
    "censoring": (
        "Over time, those still followed were reweighted to resemble those at risk, so that "
        "censoring may depend on the arm and the covariates."
    ),
    "independent": "Censoring was taken to depend on the arm alone.",
    "competing": (
        "Other causes were competing risks: a risk is a cumulative incidence, and a hazard is cause-specific."
    ),
    "subgroups": "The weights were fitted afresh within each subgroup.",
    "cox": "The hazard ratio is marginal, from a weighted Cox model with Breslow's handling of ties.",
    "regression": "A generalised linear model was fitted under the weights.",
    "mediation": (
        "For the natural direct and indirect effects, the treated were also weighted to the "
        "controls' covariates and mediators."
    ),
    "sequential": (
        "In each period, those who still followed a regime were balanced, on their history, to those "
        "who had followed it until then [dynamic]."
    ),
    "differences": (
        "Each cohort's change in outcome was compared with that of weighted controls, and the "
        "cohorts were averaged by their sizes [staggered]."
    ),
    "calibration": "The sample was calibrated to the population's margins [raking].",
    "imputation": (
        "Results were pooled over imputations by Rubin's rules [pool]. The diagnostics are those of "
        "the first imputation."
    ),
    "score": (
        "The estimate adjusts for a deconfounding score [score], and the diagnostics are those of "
        "weights on that score."
    ),
}
_ASSUMPTIONS = {
    "instrument": (
        "the instrument is as good as random given the covariates, acts only through the treatment, "
        "and moves no one the other way"
    ),
    "differences": (
        "trends would have been parallel given the covariates, and that no one anticipated the treatment"
    ),
    "mediation": (
        "the covariates hold every confounder of the treatment, the mediators and the outcome, and "
        "that the treatment causes none of them"
    ),
    "sequential": "each period's history holds every confounder of that period's treatment",
    "calibration": "the margins account for how the sample differs from the population",
}
_VARIANCES = {
    "auto": (
        "Intervals allow for the estimation of the weights, for a small effective sample, and for "
        "the bias that remaining imbalance is estimated to cause."
    ),
    "sandwich": "Standard errors are from the sandwich formula of M-estimation.",
    "bootstrap": (
        "Standard errors are from {draws:,} bootstrap draws, in which the weights were fitted again."
    ),
}


def methods_paragraph(
    weightings: Sequence[Weighting], options: Options, designs: Sequence[str]
) -> tuple[str, list[str]]:
    """And the references that it cites."""
    text, cited = " ".join(_sentences(weightings, options, designs)), set()

    def citation(match: re.Match[str]) -> str:
        cited.add(match[1])
        return f"({_WORKS[match[1]][0]})"

    text = re.sub(rf"\[({'|'.join(_WORKS)})\]", citation, text)
    return text, sorted(_WORKS[key][1] for key in cited)


def _sentences(weightings: Sequence[Weighting], options: Options, designs: Sequence[str]) -> Iterator[str]:
    weighting = weightings[0]
    recipe, sample = weighting.recipe, weighting.sample
    count = len({name for each in weightings for name in _balanced(each)})
    noun = "margin" if "calibration" in designs else "covariate"
    yield f"We adjusted for {count:,} {noun}{'s' * (count != 1)} by {_METHODS[recipe.name]}."
    is_one = len({each.estimand.name for each in weightings}) == 1
    if is_one and not {"differences", "sequential", "calibration", "instrument"} & set(designs):
        yield f"The estimand was the {weighting.estimand.name}."
    if weighting.estimand.is_overlap:
        yield "Its population is that of overlap weights [overlap]."
    yield from _settings(weightings)
    samples = [each.sample for each in weightings]
    if np.ptp(sample.weights) > 0:
        yield "Sampling weights defined the population."
    if sample.base_weights is not None:
        yield "The weights were kept close to given base weights."
    if any(column.has_gaps for each in samples for column in each.covariates.learned or ()):
        yield "Covariates with gaps entered by their observed values and a flag for being missing."
    if "sequential" not in designs and any(each.responded is not None for each in samples):
        yield "Rows with an outcome were weighted to the whole target, which assumes missingness at random."
    for left, reason in dict.fromkeys(pair for each in samples for pair in each.left_out):
        yield f"{left:,} rows {reason} were left out" + (
            "." if all((left, reason) in each.left_out for each in samples) else " of some estimates."
        )
    yield from (_DESIGNS[each] for each in designs)
    yield from _inference(options)
    if options.variance == "sandwich" and (recipe.method.transport or recipe.method.coupling == "distance"):
        yield "They take the weights as fixed."
    assumed = next(
        (_ASSUMPTIONS[each] for each in designs if each in _ASSUMPTIONS),
        "the covariates hold every confounder, and that the treatments overlap in the target population",
    )
    yield f"The result assumes that {assumed}."


def _balanced(weighting: Weighting) -> set[Hashable]:
    """The covariates that some feature is built on."""
    sources, basis = weighting.sample.covariates.sources, weighting.basis
    if weighting.recipe.features is None:
        return set(sources)
    return {
        name
        for part in basis.parts
        for _, used in basis.labels[part.span]
        for name in used or [sources[at] for at in basis.reference.named(part.block.columns)]
    } & set(sources)


def _settings(weightings: Sequence[Weighting]) -> Iterator[str]:
    recipe, parts = weightings[0].recipe, [part for each in weightings for part in each.basis.parts]
    kinds = [type(part.block).__name__ for part in parts if part.expansion.width]
    features = listing(dict.fromkeys(_FEATURES.get(kind, kind) for kind in kinds), 20)
    if recipe.features is not None:
        yield f"The features were {listing(map(_given, recipe.features), 20)}."
    elif features and recipe.method.likelihood:
        yield "The model was linear in them."
    elif features and not recipe.method.transport:
        yield f"The features to balance were: {features}."
    settings = {
        "tolerance": recipe.tolerance,
        "penalty": recipe.penalty,
        "cap on the weights": recipe.max_weight,
    }
    settings["dispersion"] = None if recipe.dispersion == recipe.method.dispersion else recipe.dispersion
    for name, value in settings.items():
        if value is not None:
            yield f"The {name} was {f'{value:.3g}' if isinstance(value, float) else value}."
    if any(each.relaxed or each.recipe.fallback for each in weightings):
        yield "The balance that was asked for could not be had, so it was loosened."


def _given(block: FeatureBlock) -> str:
    """As it was written, without its defaults."""
    values = ((each, getattr(block, each.name)) for each in fields(block))
    given = (f"{each.name}={value!r}" for each, value in values if repr(value) != repr(each.default))
    return f"{type(block).__name__}({', '.join(given)})"


def _inference(options: Options) -> Iterator[str]:
    if (model := options.outcome_model) is not None:
        name = "adaptive regression splines" if isinstance(model, str) else type(model).__name__
        folds = options.folds if np.ndim(options.folds) == 0 else "given"
        yield (
            f"The estimate was augmented by an outcome model ({name}), cross-fitted in {folds} folds"
            + f" on each of {options.repeats} splits" * (options.repeats > 1)
            + ", as were the weights" * options.cross_fit_weights
            + " [dml]."
        )
    yield _VARIANCES[options.variance].format(draws=options.draws)
    if (clusters := options.cluster) is not None:
        strata = "" if clusters.strata is None else f" in {clusters.strata.nunique():,} strata"
        yield f"They allow for {clusters.count:,} clusters{strata}."
    if options.scope == "sample":
        yield "They are for the rows at hand, given their covariates."


def versions() -> str:
    names = {
        "dowhy-balancing": "dowhy_balancing",
        "dowhy": "DoWhy",
        "numpy": "NumPy",
        "pandas": "pandas",
        "scikit-learn": "scikit-learn",
    }
    found = ", ".join(f"{name} {version(package)}" for package, name in names.items())
    return f"Software: {found} and Python {platform.python_version()}."
