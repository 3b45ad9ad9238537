"""Times survival and difference in differences beside their peers: `python -m
benchmarks.study_speed`."""

import sys

import numpy as np
import pandas as pd

from dowhy_balancing import BalancingWeights, DifferenceInDifferences

from .designs_over_time import panel
from .harness import peak_bytes, seconds, show
from .outcomes import informative_censoring


def survival():
    rows = []
    for n, width in ((100_000, 10), (1_000_000, 50)):
        X, t, time, event = informative_censoring(1, n, width=width)
        BalancingWeights().fit(X[:20_000], t[:20_000]).survival(time[:20_000], event[:20_000]).risk(5)

        def study(X=X, t=t, time=time, event=event):
            return BalancingWeights().fit(X, t).survival(time, event)

        tasks = {
            "the default's fit and interval": lambda X=X, t=t, event=event: (
                BalancingWeights().fit(X, t).effect(event)
            ),
            "fit and risk": lambda: study().risk(5),
            "fit and hazard ratio": lambda: study().hazard_ratio(),
            "fit and curves": lambda: study().curves(),
        }
        if n == 100_000 and "--no-peers" not in sys.argv:
            from lifelines import CoxPHFitter

            data = pd.DataFrame(
                {"t": t * 1, "time": time, "event": event, "w": BalancingWeights().fit(X, t).weights_}
            )
            tasks["lifelines' robust Cox, given the weights"] = lambda data=data: CoxPHFitter().fit(
                data, "time", "event", weights_col="w", robust=True
            )
        rows += [{"rows": n, "task": name, "seconds": seconds(task)[0]} for name, task in tasks.items()]
        if n == 100_000:
            fitted = study()
            fitted.curves([1])
            for count in (5, 50):
                peak = peak_bytes(
                    lambda count=count, fitted=fitted: fitted.curves(np.linspace(0.1, 5, count))
                )
                rows.append({"rows": n, "task": f"curves at {count} times", "peak MB": peak / 1e6})
    show("Survival", rows)


def differences():
    data, names = panel(1, 100_000, 10, 10)[0], [f"x{j}" for j in range(10)]
    roles = {"outcome": "y", "unit": "unit", "time": "time", "cohort": "first", "covariates": names}
    DifferenceInDifferences().fit(data[:150_000], **roles).effect()

    def ours():
        did = DifferenceInDifferences().fit(data, **roles)
        return did.effect().conf_int(), did.event_study().to_frame()

    def doubleml():
        from doubleml.data import DoubleMLPanelData
        from doubleml.did import DoubleMLDIDMulti
        from sklearn.linear_model import LinearRegression, LogisticRegression

        model = DoubleMLDIDMulti(
            DoubleMLPanelData(data, "y", "first", "time", "unit", names),
            LinearRegression(),
            LogisticRegression(),
        )
        return model.fit().aggregate("eventstudy").aggregated_summary

    tasks = {"ours": ours} | ({} if "--no-peers" in sys.argv else {"DoubleML, linear learners": doubleml})
    show(
        "Difference in differences: 100,000 units, 10 periods",
        [{"task": name, "seconds": seconds(task)[0]} for name, task in tasks.items()],
    )


if __name__ == "__main__":
    for each in (survival, differences):
        if len({"survival", "differences"} & set(sys.argv)) != 1 or each.__name__ in sys.argv:
            each()
