"""The linear model's coefficients, whole as in `LinearDML`, or by arm as in `LinearDRLearner`."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from econml._cate_estimator import LinearModelFinalCateEstimatorMixin
from econml.utilities import Summary

from .._types import Array
from .html import escaping


class ByArm(np.ndarray):
    """An array that can also be called with an arm, for that arm's part."""

    pick: Callable[[Any], Array]

    def __call__(self, T: Any = None) -> Array:
        return np.asarray(self) if T is None else self.pick(T)

    def __array_wrap__(self, array: Any, *_: Any, **__: Any) -> Any:
        return np.asarray(array)[()]

    def __round__(self, digits: Any = None) -> Any:
        return round(self.item(), digits)

    def __repr__(self) -> str:
        return repr(np.asarray(self)[()])


class CoefficientsMixin(LinearModelFinalCateEstimatorMixin):
    def _arm(self, T: Any) -> int:
        """Which contrast compares `T` with the control."""
        chosen = np.ravel(self._expand_treatments(None, T)[1])
        if not chosen.any():
            raise ValueError(f"T={T!r} is the control. Choose a treatment to compare with it.")
        return int(chosen.argmax())

    def _part(self, values: Any, T: Any, name: str, lead: int = 0) -> Any:
        """Of values in `LinearDML`'s shape, after `lead` axes."""
        if T is None:
            return values
        shape, last = np.shape(values)[:lead], (-1,) * (name == "coef_")
        return np.reshape(values, (*shape, *self._d_y, len(self.analyses_), *last)).take(
            self._arm(T), lead + len(self._d_y)
        )

    def _check_linear(self) -> None:
        if not hasattr(self.ortho_learner_model_final_, "coefficients"):
            raise AttributeError(
                "A fit with a model_final has no coefficients. See `model_cate`, `effect` and `shap_values`."
            )

    def _by_arm(self, name: str) -> ByArm:
        self._check_linear()
        values = getattr(super(), name)
        array = np.asarray(values).view(ByArm)
        array.pick = lambda T: self._part(values, T, name)
        return array

    def _interval(self, name: str, T: Any, alpha: float) -> tuple[Any, ...]:
        self._check_linear()
        return tuple(
            self._part(each, T, name) for each in self._use_inference_method(f"{name}_interval", alpha=alpha)
        )

    def _results(self, name: str, T: Any) -> Any:
        self._check_linear()
        found = copy.copy(self._use_inference_method(f"{name}_inference"))
        if T is not None:
            found.d_t, found._d_t, found.treatment_names = None, 1, None
            for part, lead in (("pred", 0), ("pred_stderr", 0), ("pred_dist", 1)):
                if getattr(found, part, None) is not None:
                    setattr(found, part, self._part(getattr(found, part), T, name, lead))
        return escaping(found)

    @property
    def coef_(self) -> ByArm:
        """The coefficient of each feature. ``coef_(T)`` gives one arm's."""
        return self._by_arm("coef_")

    @property
    def intercept_(self) -> ByArm:
        """The effect where every feature is zero. ``intercept_(T)`` gives one arm's."""
        return self._by_arm("intercept_")

    def coef__interval(self, T: Any = None, *, alpha: float = 0.05) -> Any:
        """Compute a confidence interval for each coefficient.

        Parameters
        ----------
        T
            An arm, for its effect against the control alone. By default, every arm.
        alpha
            One less the coverage.

        Returns
        -------
        tuple of ndarray
            The lower ends and the upper ends.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X, t = rng.normal(size=(400, 2)), rng.integers(3, size=400)
        >>> learner = RieszDML(model_riesz="entropy").fit(t * X[:, 0] + rng.normal(size=400), t, X=X)
        >>> learner.coef__interval(T=2)[0].shape
        (2,)
        """
        return self._interval("coef_", T, alpha)

    def intercept__interval(self, T: Any = None, *, alpha: float = 0.05) -> Any:
        """Compute a confidence interval for the intercept.

        Parameters
        ----------
        T
            An arm, for its effect against the control alone. By default, every arm.
        alpha
            One less the coverage.

        Returns
        -------
        tuple
            The lower and the upper end.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X, t = rng.normal(size=(400, 2)), rng.integers(3, size=400)
        >>> learner = RieszDML(model_riesz="entropy").fit(t * X[:, 0] + rng.normal(size=400), t, X=X)
        >>> learner.intercept__interval()[0].shape
        (2,)
        """
        return self._interval("intercept_", T, alpha)

    def coef__inference(self, T: Any = None) -> Any:
        """Compute standard errors, tests and intervals for the coefficients.

        Parameters
        ----------
        T
            An arm, for its effect against the control alone. By default, every arm.

        Returns
        -------
        InferenceResults
            EconML's results object.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X, t = rng.normal(size=(400, 2)), rng.integers(3, size=400)
        >>> learner = RieszDML(model_riesz="entropy").fit(t * X[:, 0] + rng.normal(size=400), t, X=X)
        >>> len(learner.coef__inference(T=1).summary_frame())
        2
        """
        return self._results("coef_", T)

    def intercept__inference(self, T: Any = None) -> Any:
        """Compute the standard error, test and interval for the intercept.

        Parameters
        ----------
        T
            An arm, for its effect against the control alone. By default, every arm.

        Returns
        -------
        InferenceResults
            EconML's results object.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X, t = rng.normal(size=(400, 2)), rng.integers(3, size=400)
        >>> learner = RieszDML(model_riesz="entropy").fit(t * X[:, 0] + rng.normal(size=400), t, X=X)
        >>> len(learner.intercept__inference(T=1).summary_frame())
        1
        """
        return self._results("intercept_", T)

    def summary(
        self, T: Any = None, value: float = 0, decimals: int = 3, *, alpha: float = 0.05, **names: Any
    ) -> Any:
        """Tabulate the coefficients and the intercept.

        Parameters
        ----------
        T
            An arm, for its effect against the control alone. By default, every arm.
        value, decimals, alpha
            The null value, the digits to show, and one less the coverage.
        **names
            `feature_names`, `treatment_names` and `output_names`, in place of those of the fit.

        Returns
        -------
        Summary
            EconML's tables.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X, t = rng.normal(size=(400, 2)), rng.integers(3, size=400)
        >>> learner = RieszDML(model_riesz="entropy").fit(t * X[:, 0] + rng.normal(size=400), t, X=X)
        >>> "cate_intercept" in str(learner.summary(T=1))
        True
        """
        self._check_linear()
        if isinstance(T, float) and 0 < T < 1:  # `LinearDML` has alpha first. No arm is such a number.
            T, alpha = None, T
        summary = Summary()
        names["treatment_names"] = (
            self.cate_treatment_names(names.get("treatment_names")) if T is None else None
        )
        for name, title in (("coef_", "Coefficient Results"), ("intercept_", "CATE Intercept Results"))[
            self._d_x is None :
        ]:
            table = self._results(name, T).summary_frame(
                alpha, value, decimals, **names | ({} if name == "coef_" else {"feature_names": None})
            )
            stubs = [
                "|".join(map(str, each)) if isinstance(each, tuple) else str(each) for each in table.index
            ]
            summary.add_table(table.to_numpy(), list(table), stubs, title)
        return escaping(summary)
