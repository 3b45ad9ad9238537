"""Effects at given X and their averages, with X read as it was at `fit`."""

from typing import Any

import numpy as np
from econml._ortho_learner import _OrthoLearner
from econml._shap import _shap_explain_model_cate
from econml.inference import BootstrapInference
from econml.inference._inference import PopulationSummaryResults
from sklearn.utils.validation import check_is_fitted

from .._types import Array
from .html import escaping


class PredictionsMixin(_OrthoLearner):
    def _in_order(self, X: Any) -> Any:
        """EconML reads columns by position, whatever their names, and only as numbers."""
        check_is_fitted(self, "_modifiers")
        return self._modifiers.transform(X)

    def _expand_treatments(self, X: Any = None, *Ts: Any, **options: Any) -> Any:
        return super()._expand_treatments(self._in_order(X), *Ts, **options)

    def _use_inference_method(self, name: str, *arguments: Any, **options: Any) -> Any:
        arguments = tuple(map(self._in_order, arguments[name.startswith("marginal_ate") :]))
        if "ate_in" not in name or self._inference is None:
            return escaping(super()._use_inference_method(name, *arguments, **options))
        alpha = options.pop("alpha", None)
        found = escaping(self._average(*arguments, **options))
        return found.conf_int_mean(alpha=alpha) if name.endswith("interval") else found

    def effect_interval(self, X: Any = None, **options: Any) -> Any:
        """Compute a confidence interval for `effect` at each row of X.

        Parameters
        ----------
        X
            Effect modifiers, with the columns of the fit. None if it had none.
        **options
            `T0` and `T1`, as in `effect`; and `alpha`, which is one less the coverage.

        Returns
        -------
        tuple of ndarray
            The lower ends and the upper ends.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> learner = RieszDML(LinearRegression(), "entropy").fit(y, t, X=X[:, :1], W=X[:, 1:])
        >>> low, high = learner.effect_interval(X[:5, :1], alpha=0.1)
        >>> low.shape, high.shape
        ((5,), (5,))
        """
        return super().effect_interval(self._in_order(X), **options)

    def effect_inference(self, X: Any = None, **options: Any) -> Any:
        """Compute standard errors, tests and intervals for `effect` at each row of X.

        Parameters
        ----------
        X
            Effect modifiers, with the columns of the fit. None if it had none.
        **options
            `T0` and `T1`, as in `effect`.

        Returns
        -------
        InferenceResults
            EconML's results object.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> learner = RieszDML(LinearRegression(), "entropy").fit(y, t, X=X[:, :1], W=X[:, 1:])
        >>> len(learner.effect_inference(X[:5, :1]).summary_frame())
        5
        """
        return super().effect_inference(self._in_order(X), **options)

    def const_marginal_effect_interval(self, X: Any = None, **options: Any) -> Any:
        """Compute a confidence interval for `const_marginal_effect` at each row of X.

        Parameters
        ----------
        X
            Effect modifiers, with the columns of the fit. None if it had none.
        **options
            `alpha`, which is one less the coverage.

        Returns
        -------
        tuple of ndarray
            The lower ends and the upper ends.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> learner = RieszDML(LinearRegression(), "entropy").fit(y, t, X=X[:, :1], W=X[:, 1:])
        >>> low, high = learner.const_marginal_effect_interval(X[:5, :1])
        >>> low.shape, high.shape
        ((5, 1), (5, 1))
        """
        return super().const_marginal_effect_interval(self._in_order(X), **options)

    def const_marginal_effect_inference(self, X: Any = None) -> Any:
        """Compute standard errors, tests and intervals for `const_marginal_effect`.

        Parameters
        ----------
        X
            Effect modifiers, with the columns of the fit. None if it had none.

        Returns
        -------
        InferenceResults
            EconML's results object.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> learner = RieszDML(LinearRegression(), "entropy").fit(y, t, X=X[:, :1], W=X[:, 1:])
        >>> len(learner.const_marginal_effect_inference(X[:5, :1]).summary_frame())
        5
        """
        return super().const_marginal_effect_inference(self._in_order(X))

    def effect(self, X: Any = None, *, T0: Any = 0, T1: Any = 1) -> Any:
        """Predict the effect of going from `T0` to `T1`, at each row of X.

        Parameters
        ----------
        X
            Effect modifiers, with the columns of the fit. None if it had none.
        T0, T1
            The two treatments: one for all the rows, or one for each.

        Returns
        -------
        ndarray
            The effect at each row.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> learner = RieszDML(LinearRegression(), "entropy").fit(y, t, X=X[:, :1], W=X[:, 1:])
        >>> learner.effect([[0.0]]).round().tolist()
        [2.0]
        """
        return super().effect(self._in_order(X), T0=T0, T1=T1)

    def const_marginal_effect(self, X: Any = None) -> Any:
        """Predict each arm's effect against the control, or the effect per unit of dose.

        Parameters
        ----------
        X
            Effect modifiers, with the columns of the fit. None if it had none.

        Returns
        -------
        ndarray
            A row for each row of X and, for arms, a column for each but the control.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> learner = RieszDML(LinearRegression(), "entropy").fit(y, t, X=X[:, :1], W=X[:, 1:])
        >>> learner.const_marginal_effect(X[:5, :1]).shape
        (5, 1)
        """
        return super().const_marginal_effect(self._in_order(X))

    def ate(self, X: Any = None, *, T0: Any = 0, T1: Any = 1) -> Any:
        """Average the effect over the rows of X or, without X, over the fit's own target.

        Parameters
        ----------
        X
            Effect modifiers, with the columns of the fit.
        T0, T1
            The two treatments.

        Returns
        -------
        float
            The average effect. It is an array of one if Y was a column.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> learner = RieszDML(LinearRegression(), "entropy").fit(y, t, X=X[:, :1], W=X[:, 1:])
        >>> round(float(learner.ate()))
        2
        """
        check_is_fitted(self, "analyses_")
        if X is not None:
            return super().ate(X, T0=T0, T1=T1)
        return np.full(self._d_y, self._step(T0, T1) @ [each.value for each in self.analyses_])[()]

    def const_marginal_ate(self, X: Any = None) -> Any:
        """Average each arm's effect over the rows of X or, without X, over the fit's own target.

        Parameters
        ----------
        X
            Effect modifiers, with the columns of the fit.

        Returns
        -------
        ndarray
            One for each arm but the control.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X, t = rng.normal(size=(400, 2)), rng.integers(3, size=400)
        >>> learner = RieszDML(model_riesz="entropy").fit(t * X[:, 0] + rng.normal(size=400), t, X=X)
        >>> learner.const_marginal_ate().shape
        (2,)
        """
        if X is not None:
            return super().const_marginal_ate(X)
        check_is_fitted(self, "analyses_")
        return np.reshape([each.value for each in self.analyses_], self.ortho_learner_model_final_.shape)[()]

    def marginal_ate(self, T: Any, X: Any = None) -> Any:
        """The same as `const_marginal_ate`, since the effect is linear in the treatment.

        Parameters
        ----------
        T, X
            The treatment, which has no say; and effect modifiers.

        Returns
        -------
        ndarray
            One for each arm but the control.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X, t = rng.normal(size=(400, 2)), rng.integers(3, size=400)
        >>> learner = RieszDML(model_riesz="entropy").fit(t * X[:, 0] + rng.normal(size=400), t, X=X)
        >>> learner.marginal_ate(1).shape
        (2,)
        """
        return self.const_marginal_ate(X)

    def shap_values(self, X: Any, *, background_samples: int | None = 100, **names: Any) -> Any:
        """Explain each arm's effect by its features.

        Parameters
        ----------
        X
            Effect modifiers, with the columns of the fit.
        background_samples
            How many rows stand for the others, or None for all.
        **names
            `feature_names`, `treatment_names` and `output_names`, in place of those of the fit.

        Returns
        -------
        dict
            SHAP's `Explanation`, by outcome and then by treatment.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X, t = rng.normal(size=(400, 2)), rng.integers(3, size=400)
        >>> learner = RieszDML(model_riesz="entropy").fit(t * X[:, 0] + rng.normal(size=400), t, X=X)
        >>> list(learner.shap_values(X[:20])["Y0"])
        ['T0_1', 'T0_2']
        """
        table, stage = np.asarray(self._in_order(X), dtype=float), self.ortho_learner_model_final_
        return _shap_explain_model_cate(
            self.const_marginal_effect,
            stage.models,
            table,
            self._d_t,
            (),
            stage.featurizer.featurizer,
            input_names=self._input_names,
            background_samples=background_samples,
            **names,
        )

    def _average(self, X: Any, **arms: Any) -> PopulationSummaryResults:
        """The inference on `ate`, given `arms`, and otherwise on `const_marginal_ate`.

        EconML holds X fixed. These cover the effect in the population that it comes from.
        """
        stage, name = self.ortho_learner_model_final_, "ate" if arms else "const_marginal_ate"
        is_uniform, value = all(np.ndim(each) == 0 for each in arms.values()), getattr(self, name)(X, **arms)
        rows = (
            np.asarray(value)[None] if X is None else getattr(self, name.replace("ate", "effect"))(X, **arms)
        )
        is_overall = X is None or (
            is_uniform and stage.is_the_fit(np.asarray(X, dtype=float)) and self._is_over_every_row
        )
        if not is_overall:
            pointwise = self._use_inference_method(
                name.replace("ate", "effect_inference"), X, **arms
            ).population_summary()
        if isinstance(self._inference, BootstrapInference):
            error = getattr(self._inference, f"{name}_std")(None if is_overall else X, **arms)
        elif not is_overall:
            error = pointwise.stderr_mean
        elif arms:
            step = self._step(**arms)
            error = np.full(self._d_y, np.sqrt(step @ stage.overall_covariance @ step))
        else:
            error = np.sqrt(stage.overall_covariance.diagonal()).reshape(stage.shape)
        if not is_overall:
            error, spread = np.sqrt(error**2 + rows.var(axis=0) / len(rows)), pointwise.pred_stderr
        else:
            # A flexible model's mean is shrunk, and the overall estimate is not.
            rows = rows + (getattr(self, name)(None, **arms) - value)
            spread = np.broadcast_to(error, rows.shape)
        count = None if arms else len(self.analyses_)
        names = {
            "output_names": self.cate_output_names(),
            "treatment_names": count and self.cate_treatment_names(),
        }
        return PopulationSummaryResults(rows, spread, error[()], count, 1, **names)

    def _step(self, T0: Any, T1: Any) -> Array:
        """The combination of the contrasts that goes from one treatment to the other."""
        _, low, high = self._expand_treatments(None, T0, T1)
        if len(step := np.atleast_1d(high - low)) > 1:
            raise ValueError("T0 and T1 with a value for each row need X, with those rows.")
        return np.ravel(step)
