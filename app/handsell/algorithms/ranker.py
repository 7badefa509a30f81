"""The learned ranker: one hidden layer, trained on a softmax over each request's candidates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from handsell.algorithms.arrays import Floats

LINEAR = -1e30
HIDDEN = 32
BATCH = 32  # requests
STEPS = 3000  # at most, so that the cost stops growing with the data
EPOCHS = 12
RATE = 0.006
DECAY = 0.05


class Ranker(NamedTuple):
    """score = output · max(layer · features, floors). A floor of LINEAR makes a unit linear."""

    layer: Floats  # units × features; one feature is always 1, and carries the bias
    floors: Floats  # units × 1
    output: Floats

    @classmethod
    def linear(cls, weights: Floats) -> "Ranker":
        return cls(weights[None, :], np.full((1, 1), LINEAR, np.float32), np.ones(1, np.float32))

    def units(self, features: Floats) -> Floats:
        units = self.layer @ features
        return np.maximum(units, self.floors, out=units)

    def score(self, features: Floats) -> Floats:
        """`features` has a column for each candidate."""
        return self.output @ self.units(features)


class Example(NamedTuple):
    features: Floats
    gains: Floats  # above 0 for the candidates that the visitor went on to
    offsets: Floats  # log of how many candidates each stands for, where only a sample is kept


def fit_ranker(examples: Sequence[Example], constant: int, seed: int) -> Ranker:
    """Adam with decoupled weight decay, and a rate that falls to zero.

    It learns on standardised features, `whiten @ features`, but folds `whiten` into the layer
    rather than touch the data. `constant` is the feature that is always 1.
    """
    random = np.random.default_rng(seed)
    whiten = _whitening(examples[:: 1 + len(examples) // 1000], constant)
    layer = random.normal(0, len(whiten) ** -0.5, (HIDDEN, len(whiten))).astype(np.float32)
    output = random.normal(0, 0.1, HIDDEN).astype(np.float32)
    floors = np.zeros((HIDDEN, 1), np.float32)
    floors[0], layer[0], output[0] = LINEAR, 0, 1
    moments = [np.zeros((2, *weights.shape), np.float32) for weights in (layer, output)]

    steps = min(STEPS, EPOCHS * -(-len(examples) // BATCH))
    order = np.concatenate([random.permutation(len(examples)) for _ in range(EPOCHS)])
    for step, batch in enumerate(np.array_split(order[: steps * BATCH], steps), 1):
        ranker = Ranker(layer @ whiten, floors, output)
        of_layer, of_output = _gradients(ranker, [examples[each] for each in batch])
        rate = RATE * min(step / 20, 1 - (step - 1) / steps)
        gradients = of_layer @ whiten.T, of_output
        for weights, gradient, (mean, square) in zip(
            (layer, output), gradients, moments, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += max(0.01, 1 / step) * (gradient**2 - square)
            weights -= rate * (mean / (np.sqrt(square) + 1e-8) + DECAY * weights)
    return Ranker(layer @ whiten, floors, output)


def _whitening(examples: Sequence[Example], constant: int) -> Floats:
    """Centres and scales each feature. One that never varied can have taught nothing: it is cut."""
    sample = np.concatenate([example.features for example in examples], axis=1)
    spread = sample.std(axis=1, dtype=np.float64)
    scale = np.where(spread > 1e-5, 1 / np.maximum(spread, 0.1), 0)
    whiten = np.diag(scale)
    whiten[:, constant] = -scale * sample.mean(axis=1, dtype=np.float64)
    whiten[constant, constant] = 1
    return whiten.astype(np.float32)


def _gradients(ranker: Ranker, batch: Sequence[Example]) -> tuple[Floats, Floats]:
    """Of −Σ gain × log softmax(score), for the layer and the output."""
    features = np.concatenate([example.features for example in batch], axis=1)
    gains = np.concatenate([example.gains for example in batch])
    sizes = np.array([len(example.gains) for example in batch])
    starts = np.cumsum(sizes) - sizes
    units = ranker.units(features)
    scores = ranker.output @ units + np.concatenate([example.offsets for example in batch])
    odds = np.exp(scores - np.maximum.reduceat(scores, starts).repeat(sizes))
    shares = np.add.reduceat(gains, starts) / np.add.reduceat(odds, starts)
    errors = odds * shares.repeat(sizes) - gains
    of_output = units @ errors
    np.multiply(units > ranker.floors, errors, out=units)
    return ranker.output[:, None] * (units @ features.T), of_output
