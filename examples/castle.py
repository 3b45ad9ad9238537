"""Did castle-doctrine laws change homicide rates? Difference in differences, with staggered adoption.

The data are Cheng and Hoekstra's (2013), from the causaldata package.
"""

from causaldata import castle

from dowhy_balancing import DifferenceInDifferences
from dowhy_balancing.plots import event_study_plot

data = castle.load_pandas().data.astype({"year": int})
data["first"] = data["year"].where(data["post"] == 1).groupby(data["sid"]).transform("min")

did = DifferenceInDifferences().fit(
    data, outcome="l_homicide", unit="sid", time="year", cohort="first", covariates=["poverty", "unemployrt"]
)
print(did.cohorts_, did.effect(), did.pretrend_test(), sep="\n")
study = did.event_study()
print(study.to_frame(simultaneous=True))
event_study_plot(study).figure.savefig("castle.png", dpi=150)
