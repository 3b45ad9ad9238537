"""The `report` of a result, which is written by the evidence that the result carries."""

import os
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol


class Writer(Protocol):
    """The weights and the options behind a result."""

    def beside(self, parts: Mapping[Hashable, Any]) -> "Writer": ...

    def page(
        self,
        result: Any,
        refutations: Sequence[Any],
        labels: Mapping[Hashable, str],
        median: Any,
        title: str | None,
    ) -> str: ...


class Reportable:
    #: None for a result that was saved, or computed from others.
    evidence: Writer | None = None

    def _evidence(self) -> Writer:
        if self.evidence is None:
            raise ValueError(
                "A report needs one analysis's weights. A saved result has none, so write it before "
                "saving. For a "
                "function of several results, such as a sum, an arm's part or a structural model, "
                "report one of those."
            )
        return self.evidence

    def report(
        self,
        path: str | os.PathLike[str],
        refutations: Any = (),
        *,
        labels: Mapping[Hashable, str] | None = None,
        median: Sequence[Hashable] | bool = (),
        title: str | None = None,
    ) -> Path:
        """Write the estimate, its diagnostics and a methods paragraph as one HTML file.

        The file lists no row of the data, and fetches nothing.

        Parameters
        ----------
        path
            Where to write it. A file that is there is replaced.
        refutations
            Results of DoWhy's refuters, or of any other checks, to show as they print.
        labels, median
            As in `table_one`.
        title
            The heading. By default, what was estimated and how.

        Returns
        -------
        Path
            Of the file.

        Examples
        --------
        >>> import tempfile
        >>> import numpy as np
        >>> from dowhy_balancing import BalancingWeights
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> fit = BalancingWeights("entropy").fit(X, t)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fit.effect(y).report(f"{folder}/analysis.html").name
        'analysis.html'
        """
        checks = refutations if isinstance(refutations, list | tuple) else [refutations]
        page, file = self._evidence().page(self, checks, labels or {}, median, title), Path(path).expanduser()
        file.write_text(page, encoding="utf-8")
        return file
