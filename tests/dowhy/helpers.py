from dowhy import CausalModel

from tests import datasets

METHOD = "backdoor.balancing_weights"


def modelled(X=None, t=None, y=None, **options):
    """A DoWhy model of the data, with its estimand."""
    if X is None:
        X, t, y = datasets.simulated()
    options.setdefault("common_causes", list(X))
    model = CausalModel(X.join(t).join(y), t.name, y.name, **options)
    return model, model.identify_effect(proceed_when_unidentifiable=True)


def estimated(data, method=METHOD, modifiers=None, **call):
    """The model, estimand and estimate for a frame like `datasets.modified`."""
    model = CausalModel(data, "t", "y", common_causes=["a", "b"], effect_modifiers=modifiers)
    estimand = model.identify_effect(proceed_when_unidentifiable=True)
    return model, estimand, model.estimate_effect(estimand, method, **call)
