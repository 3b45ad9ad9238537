"""Times survival beside the default's own fit and interval, and beside lifelines: `python -m
benchmarks.study_speed`."""

import sys

import numpy as np
import pandas as pd

from dowhy_balancing import BalancingWeights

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


if __name__ == "__main__":
    survival()
