"""What an instrument needs from the causal graph."""

import inspect
import traceback
from collections.abc import Collection, Hashable
from typing import Any

import networkx as nx
from dowhy import CausalModel
from dowhy.graph import d_separated


def graph_of(estimand: Any) -> nx.DiGraph | None:
    """The graph of the `CausalModel` that is constructing an estimator for `estimand`, if one is.

    DoWhy gives an estimator only the estimand. Once an unobserved confounder is drawn, that names no
    observed cause at all, and the model that made the call is the only thing that still knows them.
    """
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code in (CausalModel.estimate_effect.__code__, CausalModel.do.__code__):
            arguments = frame.f_locals
            return arguments["self"]._graph._graph if arguments["identified_estimand"] is estimand else None
    return None


def causes_to_balance(
    graph: nx.DiGraph, estimand: Any, instrument: Hashable, observed: Collection[Hashable]
) -> list[Hashable]:
    """The observed causes of the outcome and of the treatment, but for the instrument and its effects.

    Other instruments are among them: one that goes with this one would otherwise create defiers.
    """
    (treatment,), (outcome,) = estimand.treatment_variable, estimand.outcome_variable
    without_effect = nx.restricted_view(graph, [], list(graph.out_edges(treatment)))
    allowed = set(observed) - {instrument, *nx.descendants(graph, instrument)}
    of_outcome = allowed & nx.ancestors(without_effect, outcome)
    of_either = of_outcome | (allowed & nx.ancestors(nx.restricted_view(graph, [instrument], []), treatment))
    # A cause of the treatment alone can be a collider between the instrument and the outcome.
    is_safe = d_separated(without_effect, {instrument}, {outcome}, of_either)
    return list(of_either if is_safe else of_outcome)
