"""Does job training raise earnings? LaLonde's question, with a known answer to check against.

The treated come from the National Supported Work experiment. Their randomised controls are swapped
for 15,992 respondents to the Current Population Survey, who are very unlike them. Both data sets come
from the `causaldata` package. Note that nothing here imports dowhy_balancing.
"""

import warnings

import pandas as pd
from causaldata import cps_mixtape, nsw_mixtape
from dowhy import CausalModel

warnings.filterwarnings("ignore", module="dowhy|sklearn")

experiment = nsw_mixtape.load_pandas().data
data = pd.concat([experiment.query("treat == 1"), cps_mixtape.load_pandas().data], ignore_index=True)
confounders = ["age", "educ", "black", "hisp", "marr", "nodegree", "re74", "re75"]

model = CausalModel(data, treatment="treat", outcome="re78", common_causes=confounders)
estimand = model.identify_effect(proceed_when_unidentifiable=True)

estimate = model.estimate_effect(
    estimand, method_name="backdoor.balancing_weights", target_units="att", confidence_intervals=True
)
propensity = model.estimate_effect(
    estimand, method_name="backdoor.propensity_score_weighting", target_units="att"
)

earnings = experiment.groupby("treat")["re78"]
truth = earnings.mean().diff().iloc[-1]
margin = 1.96 * (earnings.sem() ** 2).sum() ** 0.5
least, most = truth - margin, truth + margin
low, high = estimate.get_confidence_intervals()

print("Effect of training on the 1978 earnings of the trained, in dollars")
print(f"  Randomised experiment         {truth:7,.0f}  (95% interval {least:,.0f} to {most:,.0f})")
print(f"  Balancing weights             {estimate.value:7,.0f}  (95% interval {low:,.0f} to {high:,.0f})")
print(f"  DoWhy's propensity weighting  {propensity.value:7,.0f}\n")
print(estimate.effect.summary(), "\n")
print(estimate.balancing.balance_table().round(3).to_string(), "\n")

for refuter, options in [
    ("placebo_treatment_refuter", {"placebo_type": "permute"}),
    ("data_subset_refuter", {}),
]:
    print(model.refute_estimate(estimand, estimate, refuter, num_simulations=100, random_seed=0, **options))
