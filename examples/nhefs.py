"""From a causal graph to an estimate, plots and refutations: does quitting smoking add weight?

The data are the NHANES Epidemiologic Follow-up Study, as Hernán and Robins use them, from `causaldata`.
The pictures go to the folder named on the command line, or to the current one.
"""

import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import networkx as nx
from causaldata import nhefs_complete
from dowhy import CausalModel

from dowhy_balancing import BalancingWeights, DeconfoundingScore, plots
from dowhy_balancing.estimands import DoseResponse

warnings.filterwarnings("ignore", module="dowhy")
folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")


def save(name):
    plt.savefig(folder / f"{name}.png", dpi=90)
    plt.close()


confounders = ["sex", "race", "age", "education", "smokeintensity", "smokeyrs", "exercise", "active", "wt71"]
survey = nhefs_complete.load_pandas().data.astype({"sex": int, "race": int})
data = survey[[*confounders, "qsmk", "wt82_71"]]
graph = nx.DiGraph(
    [("qsmk", "wt82_71"), *((cause, each) for cause in confounders for each in ("qsmk", "wt82_71"))]
)

model = CausalModel(data, treatment="qsmk", outcome="wt82_71", graph=graph)
estimand = model.identify_effect(proceed_when_unidentifiable=True)
estimate = model.estimate_effect(estimand, method_name="backdoor.balancing_weights")
print(estimate.effect, estimate.balancing.weights_summary().round(2).to_string(), sep="\n\n", end="\n\n")

for name in ("love_plot", "weight_plot", "distribution_plot"):
    estimate.interpret(method_name=name)
    save(name)

print(model.refute_estimate(estimand, estimate, "balance_refuter"))
omitted = model.refute_estimate(
    estimand, estimate, "omitted_variable_refuter", benchmarks=["age", "smokeintensity"]
)
print(omitted)
plots.sensitivity_plot(omitted.result)
save("sensitivity_plot")

X, t, y = data[confounders], data["qsmk"], data["wt82_71"]
plots.subgroup_plot(estimate.balancing.effect_by(y, data["age"], bins=4))
save("subgroup_plot")
plots.path_plot(BalancingWeights("entropy").path(X, t))
save("path_plot")
plots.sweep_plot(DeconfoundingScore().fit(X, t, y).sweep())
save("sweep_plot")

# Among those who went on smoking, the change in cigarettes a day is a dose.
smokers = t == 0
curve = BalancingWeights(target=DoseResponse()).fit(X[smokers], survey.loc[smokers, "smkintensity82_71"])
plots.dose_response_plot(curve.effect(y[smokers]))
save("dose_response_plot")
