"""Several effects side by side: by subgroup, by outcome, or along a curve."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from html import escape

import pandas as pd

from .effect import Effect


class Effects(Mapping[Hashable, Effect]):
    """Maps each label to its `Effect`. `failures` maps those that could not be estimated to the reason."""

    def __init__(
        self, title: str, names: Sequence[Hashable], results: Mapping[Hashable, Effect | str]
    ) -> None:
        self.title = title
        self.names = list(names)
        self._results = dict(results)
        self.failures = {label: each for label, each in results.items() if isinstance(each, str)}

    def __getitem__(self, label: Hashable) -> Effect:
        result = self._results[label]
        if isinstance(result, str):
            raise KeyError(f"{label!r} has no estimate. {result}")
        return result

    def __iter__(self) -> Iterator[Hashable]:
        return (label for label in self._results if label not in self.failures)

    def __len__(self) -> int:
        return len(self._results) - len(self.failures)

    @property
    def index(self) -> pd.Index:
        """Every label, with or without an estimate."""
        if len(self.names) > 1:
            return pd.MultiIndex.from_tuples(list(self._results), names=self.names)
        return pd.Index(list(self._results), name=self.names[0], tupleize_cols=False)

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """One row for each label. A row with no estimate is blank, and its `note` says why."""
        columns = ["estimate", "std_error", "lower", "upper", "p_value"]
        rows: list[dict[str, float]] = [
            {} if isinstance(each, str) else each.to_frame(level).iloc[0].to_dict()
            for each in self._results.values()
        ]
        frame = pd.DataFrame(rows, index=self.index, columns=columns, dtype=float)
        return (
            frame.assign(note=[self.failures.get(label, "") for label in self._results])
            if self.failures
            else frame
        )

    def __repr__(self) -> str:
        return f"{self.title}\n{self.to_frame().to_string(float_format='{:.4g}'.format, na_rep='')}"

    def _repr_html_(self) -> str:
        table = self.to_frame().to_html(float_format="{:.4g}".format, na_rep="", escape=True)
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(self.title)}</p>{table}</div>'
