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
