"""The overlap divergence of a linear score in Gaussian models (Clivio and others, 2026)."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, owens_t

from .._types import Array
from ..errors import unknown_name


def gaussian_overlap_divergence(
    alignment: float, link: str | Callable[[Array], Array], gaussian: str = "controls", constant: float = 1.0
) -> float:
    """Compute the overlap divergence O(g·X) of a linear score, for Gaussian covariates.

    Parameters
    ----------
    alignment
        b·g, for the unit treatment index b and the unit score g.
    link
        h: a function, or "step" for 1{z ≤ constant}, "relu" for max(z, 0), or "exp" for
        exp(constant z).
    gaussian
        "controls" if their X is standard normal and h is the density ratio, up to scale.
        "population" if everyone's is, and h is the propensity score, which must then be a function.
    constant
        The parameter of the "step" and "exp" links.

    Returns
    -------
    float
        The divergence, which is one at an alignment of zero.

    References
    ----------
    Clivio, D'Amour, Franks, Bruns-Smith, Holmes and Feller (2026), Assumptions 4.2 and 4.3.

    Examples
    --------
    >>> from dowhy_balancing.scores import gaussian_overlap_divergence
    >>> round(gaussian_overlap_divergence(1.0, "exp"), 3)
    2.718
    """
    if not abs(alignment) <= 1 + 1e-12:
        raise ValueError(f"alignment is the inner product of unit vectors, and cannot be {alignment!r}.")
    if gaussian not in ("controls", "population"):
        raise ValueError(unknown_name("gaussian", gaussian, ("controls", "population")))
    t = min(alignment**2, 1.0)
    if isinstance(link, str):
        if link not in ("step", "relu", "exp") or gaussian != "controls":
            raise ValueError(
                f"The named links are 'step', 'relu' and 'exp', all for gaussian='controls', not {link!r}."
            )
        if link == "step":
            return float(
                (ndtr(constant) - 2 * owens_t(constant, np.sqrt((1 - t) / (1 + t)))) / ndtr(constant) ** 2
            )
        return float(
            np.sqrt(1 - t * t) + t * (np.pi / 2 + np.arcsin(t)) if link == "relu" else np.exp(constant**2 * t)
        )

    # The trapezoid rule converges geometrically for a smooth function under a normal density.
    nodes = np.linspace(-9, 9, 1201)
    mass = np.exp(-(nodes**2) / 2)
    mass /= mass.sum()
    values = link(np.sqrt(t) * nodes[:, None] + np.sqrt(1 - t) * nodes)
    given, overall = values @ mass, mass @ link(nodes)
    if gaussian == "controls":
        return float(mass @ given**2 / overall**2)
    return float((1 - overall) / overall**2 * (mass @ (given**2 / np.maximum((1 - values) @ mass, 2.2e-16))))
