"""What can be fitted on Dask data. Everything else is refused before any of them are read."""

from ..estimands import Estimand
from ..methods import Recipe
from ..partitions import refusal

METHODS = ("auto", "entropy", "stable", "calibrated", "regression", "minimax")


def check_lazy(recipe: Recipe, estimand: Estimand, base_weight: object) -> None:
    unsupported = {
        f"method={recipe.name!r}, unlike {', '.join(METHODS)},": recipe.name not in METHODS,
        f"The {estimand.name}, unlike the ATE, ATT and ATC,": not estimand.is_average,
        "features=": recipe.features is not None,
        f'{recipe.to_tune}="auto"': recipe.to_tune is not None,
        "max_weight=": recipe.max_weight is not None,
        "base_weight=": base_weight is not None,
    }
    for what, asked in unsupported.items():
        if asked:
            raise refusal(what)
