"""What an instrument and a mediator need from the causal graph."""

import inspect
import traceback
from collections.abc import Collection, Hashable
from typing import Any

import networkx as nx
from dowhy import CausalModel
from dowhy.graph import d_separated

from ..errors import listing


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


def only_mediator(graph: nx.DiGraph, estimand: Any) -> list[Hashable]:
    """Of several, DoWhy picks one by the order of a set."""
    (treatment,), (outcome,) = estimand.treatment_variable, estimand.outcome_variable
    found = sorted(nx.descendants(graph, treatment) & nx.ancestors(graph, outcome), key=str)
    if len(found) != 1:
        raise ValueError(
            f"The graph has the mediators {listing(found)}. Say which to take, together, with "
            "mediators=[...]."
        )
    return found


def confounders_for_mediation(
    graph: nx.DiGraph, estimand: Any, mediators: Collection[Hashable], observed: Collection[Hashable]
) -> list[Hashable]:
    """Observed causes that leave both the treatment and the mediators unconfounded (Pearl, 2001)."""
    (treatment,), (outcome,) = estimand.treatment_variable, estimand.outcome_variable
    affected = nx.descendants(graph, treatment)
    if others := set(mediators) - affected - {outcome} | {outcome} & set(mediators):
        raise ValueError(f"In the graph, {listing(others)} is no mediator of the treatment's effect.")
    untreated, unmediated = (
        nx.restricted_view(graph, [], list(graph.out_edges(each))) for each in ([treatment], mediators)
    )
    allowed = set(observed) - affected - {treatment}
    stages = (
        estimand.backdoor_variables,
        estimand.mediation_first_stage_confounders,
        estimand.mediation_second_stage_confounders,
    )
    causes = set().union(*(nx.ancestors(untreated, each) for each in (outcome, *mediators)))
    # All the causes are the most precise choice, unless one of them is a collider.
    for names in (causes, {name for stage in stages for name in (stage or {}).get("backdoor") or ()}):
        names &= allowed
        if d_separated(untreated, {treatment}, {outcome, *mediators}, names) and d_separated(
            unmediated, set(mediators), {outcome}, names | {treatment}
        ):
            return list(names)
    raise ValueError(
        f"The graph does not identify the effect through {listing(mediators)}: a confounder is "
        "unobserved, or is itself caused by "
        "the treatment. Add a confounder of the second kind to mediators=[...], for the effect through both."
    )
