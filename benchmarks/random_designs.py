"""A generator of studies that no one chose: each seed draws its own size, covariates, shapes and noise."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from .designs import Draw

SHAPES = ("linear", "smooth", "steps", "products", "joint", "index")
NOISES = ("normal", "heavy", "uneven", "binary")
_MARGINS = (
    lambda z: z,
    lambda z: z,
    lambda z: np.exp(0.8 * z),
    lambda z: (z > 0.4).astype(float),
    lambda z: np.floor(np.exp(0.6 * z + 0.5)),
    lambda z: expit(1.7 * z),
)
#: The population that gives each design its scales and its true effects.
_POPULATION = 200_000


@dataclass
class Design:
    seed: int

    def __post_init__(self):
        rng = np.random.default_rng([self.seed, 0])
        self.shape, self.noise = SHAPES[self.seed % len(SHAPES)], rng.choice(NOISES)
        self.rows = int(300 * (20_000 / 300) ** rng.random() ** 1.5)
        self.width, self.correlation = int(rng.choice([4, 6, 10, 25])), rng.uniform(0, 0.5)
        self.margins = rng.integers(len(_MARGINS), size=self.width)
        #: The SD of the log odds of treatment, their mean, and the signal's SD over the noise's.
        self.strength, self.level, self.signal = (
            rng.uniform(0.4, 1.5),
            rng.uniform(-1.5, 0.3),
            rng.uniform(0.5, 3),
        )
        self.varies = rng.choice([0.0, 0.5])
        count = rng.integers(2, 7)
        self.terms = [
            self._term(rng, self.shape if at == 0 or rng.random() < 0.6 else "linear") for at in range(count)
        ]
        self.on_outcome = rng.uniform(0.4, 1, count) * rng.choice([-1, 1], count)
        # Most terms confound, and mostly in one direction.
        self.on_treatment = self.on_outcome * rng.choice([1.0, 1.0, 0.5, 0.0, -0.5], count)
        self.on_treatment[0] = self.on_outcome[0]

        X = self._covariates(np.random.default_rng([self.seed, 1]), _POPULATION, measure=True)
        propensity, untreated, treated = self._means(X)
        self.att, self.ate = np.average(treated - untreated, weights=propensity), np.mean(treated - untreated)

    def _term(self, rng, shape):
        a, b, c = rng.permutation(self.width)[:3]
        cuts, pace, pick = rng.uniform(-0.6, 0.6, 3), rng.uniform(1, 2.5), rng.integers(3)
        choices = {
            "linear": [lambda Z: Z[a]] * 3,
            "smooth": [
                lambda Z: np.sin(pace * Z[a]),
                lambda Z: (Z[a] - cuts[0]) ** 2,
                lambda Z: np.abs(Z[a]),
            ],
            "steps": [lambda Z: Z[a] > cuts[0], lambda Z: np.abs(Z[a]) < 0.8, lambda Z: np.floor(Z[a]) % 2],
            "products": [
                lambda Z: Z[a] * Z[b],
                lambda Z: Z[a] * (Z[b] > cuts[1]),
                lambda Z: np.maximum(Z[a], Z[b]),
            ],
            "joint": [
                lambda Z: (Z[a] > cuts[0]) & (Z[b] > cuts[1]) & (Z[c] < cuts[2]),
                lambda Z: Z[a] * Z[b] * Z[c],
                lambda Z: np.exp(-(Z[a] ** 2 + Z[b] ** 2 + Z[c] ** 2) / 2),
            ],
            "index": [
                lambda Z: np.exp((Z[a] + Z[b] - Z[c]) / 3),
                lambda Z: np.tanh(Z[a] + Z[b]),
                lambda Z: Z[a] - Z[b] > cuts[0],
            ],
        }
        return choices[shape][pick]

    def _covariates(self, rng, rows, measure=False):
        latent = np.sqrt(self.correlation) * rng.normal(size=rows) + np.sqrt(
            1 - self.correlation
        ) * rng.normal(size=(self.width, rows))
        X = np.array([_MARGINS[kind](z) for kind, z in zip(self.margins, latent, strict=True)]).T
        if measure:
            self.centre, self.unit = X.mean(axis=0), X.std(axis=0)
            values = self._values(X)
            self.term_centre, spread = values.mean(axis=0), values.std(axis=0)
            self.term_unit = np.where(spread > 0, spread, 1.0)
            values = (values - self.term_centre) / self.term_unit
            self.on_outcome /= (values @ self.on_outcome).std() or 1.0
            self.on_treatment /= (values @ self.on_treatment).std() or 1.0
        return X

    def _values(self, X):
        Z = ((X - self.centre) / self.unit).T.clip(-4, 4)
        return np.column_stack([term(Z) for term in self.terms]).astype(float)

    def _means(self, X):
        values = (self._values(X) - self.term_centre) / self.term_unit
        propensity = expit(self.level + self.strength * values @ self.on_treatment).clip(0.01, 0.99)
        untreated = self.signal * values @ self.on_outcome
        treated = untreated + 1 + self.varies * values[:, -1]
        if self.noise == "binary":
            return propensity, expit(untreated - 1), expit(treated - 1)
        return propensity, untreated, treated

    def draw(self, replicate):
        rng = np.random.default_rng([self.seed, 2, replicate])
        X = self._covariates(rng, self.rows)
        propensity, untreated, treated = self._means(X)
        t = rng.random(self.rows) < propensity
        mean = np.where(t, treated, untreated)
        y = {
            "normal": lambda: mean + rng.normal(size=self.rows),
            "heavy": lambda: mean + rng.standard_t(4, self.rows) / np.sqrt(2),
            "uneven": lambda: mean + (0.4 + 1.5 * propensity) * rng.normal(size=self.rows),
            "binary": lambda: (rng.random(self.rows) < mean).astype(float),
        }[self.noise]()
        return Draw(X, t.astype(int), y, self.att, self.ate)
