"""``backdoor.dowhy_balancing.econml.<learner>``, which is also the name that EconML's `.dowhy` wrapper asks
for."""

from typing import Any

from dowhy.causal_estimators.econml import Econml


class Learner(Econml):
    """DoWhy's own adapter, which it otherwise keeps for names that begin with ``econml``."""

    def __init__(self, identified_estimand: Any, dowhy_balancing_estimator: str, **keywords: Any) -> None:
        learner = self._get_econml_class_object(dowhy_balancing_estimator)
        settings = keywords.get("init_params") or {}
        super().__init__(identified_estimand, learner(**settings), **keywords)
