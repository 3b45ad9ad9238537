"""From a causal graph to a report: does quitting smoking add weight?

The data are the NHANES Epidemiologic Follow-up Study, as Hernán and Robins use them, from `causaldata`.
"""

import networkx as nx
from causaldata import nhefs_complete
from dowhy import CausalModel

labels = {
    "sex": "Female",
    "race": "Not white",
    "age": "Age, years",
    "education": "Education",
    "smokeintensity": "Cigarettes a day",
    "smokeyrs": "Years of smoking",
    "exercise": "Exercise",
    "active": "Daily activity",
    "wt71": "Weight in 1971, kg",
}
data = nhefs_complete.load_pandas().data.astype({"sex": int, "race": int})[[*labels, "qsmk", "wt82_71"]]
graph = nx.DiGraph(
    [("qsmk", "wt82_71"), *((cause, each) for cause in labels for each in ("qsmk", "wt82_71"))]
)

model = CausalModel(data, treatment="qsmk", outcome="wt82_71", graph=graph)
estimand = model.identify_effect(proceed_when_unidentifiable=True)
estimate = model.estimate_effect(estimand, method_name="backdoor.balancing_weights")
refutations = [
    model.refute_estimate(estimand, estimate, "balance_refuter"),
    model.refute_estimate(
        estimand, estimate, "omitted_variable_refuter", benchmarks=["age", "smokeintensity"]
    ),
]
print(estimate.effect, *refutations, sep="\n\n")

estimate.effect.report(
    "nhefs.html",
    refutations,
    labels={**labels, 1: "Quit", 0: "Smoked on"},
    median=["smokeintensity"],
    title="Weight gained by quitting smoking, 1971 to 1982",
)
