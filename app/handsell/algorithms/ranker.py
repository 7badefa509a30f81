"""The learned ranker: one hidden layer, trained on a softmax over each request's candidates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Floats, kernel
from handsell.algorithms.lanes import LANES, dot, larger, load, repeated, store, total

LINEAR = -1e30
HIDDEN = 2 * LANES
BATCH = 32  # requests
STEPS = 10_000  # at most, so that the cost stops growing with the data
EPOCHS = 12
RATE = 0.006
DECAY = 0.05

_UNKEPT = np.empty((0, HIDDEN), np.float32)


class Ranker(NamedTuple):
    """score = output · max(layer · features, floors). A floor of LINEAR makes a unit linear."""

    layer: Floats  # features × units; one feature is always 1, and carries the bias
    floors: Floats
    output: Floats
    leeway: float = 1.0  # by which the dials' moves of these scores are multiplied

    @classmethod
    def linear(cls, weights: Floats) -> "Ranker":
        first = np.eye(HIDDEN, dtype=np.float32)[0]
        return cls(np.outer(weights, first), LINEAR * first, first)

    def score(self, features: Floats) -> Floats:
        """`features` has a column for each candidate."""
        return _forward(self.layer, self.floors, self.output, features, _UNKEPT)


@kernel
def _forward(
    layer: Floats, floors: Floats, output: Floats, features: Floats, units: Floats
) -> Floats:
    """Each candidate's score, and its `units` where there is room for them.

    Four candidates at a time stay in registers. BLAS is slower at this size, and would wake its
    threads for every request.
    """
    if len(features) != len(layer):
        raise ValueError("The ranker was trained on other features.")
    count = features.shape[1]
    scores = np.empty(count, np.float32)
    used = [row for row in range(len(layer)) if dot(layer, row, layer, row)]
    for a in range(0, count, 4):
        b, c, d = min(a + 1, count - 1), min(a + 2, count - 1), min(a + 3, count - 1)
        a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = repeated(0)
        for row in used:
            low, high, f = (
                load(layer, row * HIDDEN),
                load(layer, row * HIDDEN + LANES),
                np.uint64(row),
            )
            xa, xb = features[f, np.uint64(a)], features[f, np.uint64(b)]
            xc, xd = features[f, np.uint64(c)], features[f, np.uint64(d)]
            a0, a1, b0, b1 = a0 + low * xa, a1 + high * xa, b0 + low * xb, b1 + high * xb
            c0, c1, d0, d1 = c0 + low * xc, c1 + high * xc, d0 + low * xd, d1 + high * xd
        for each, low, high in (a, a0, a1), (b, b0, b1), (c, c0, c1), (d, d0, d1):
            low, high = larger(low, load(floors, 0)), larger(high, load(floors, LANES))
            if len(units):
                store(units, each * HIDDEN, low)
                store(units, each * HIDDEN + LANES, high)
            scores[each] = total(low * load(output, 0) + high * load(output, LANES))
    return scores


class Example(NamedTuple):
    features: NDArray[np.floating]
    gains: Floats  # above 0 for the candidates that the visitor went on to
    offsets: Floats  # log of how many candidates each stands for, where only a sample is kept


def fit_ranker(examples: Sequence[Example], constant: int, seed: int) -> Ranker:
    """Adam with decoupled weight decay, and a rate that falls to zero.

    It learns on standardised features, `whiten @ features`, but folds `whiten` into the layer
    rather than touch the data. `constant` is the feature that is always 1.
    """
    random = np.random.default_rng(seed)
    whiten = _whitening(examples[:: 1 + len(examples) // 1000], constant)
    layer = random.normal(0, len(whiten) ** -0.5, (len(whiten), HIDDEN)).astype(np.float32)
    output = random.normal(0, 0.1, HIDDEN).astype(np.float32)
    floors = np.zeros(HIDDEN, np.float32)
    floors[0], layer[:, 0], output[0] = LINEAR, 0, 1
    moments = [np.zeros((2, *weights.shape), np.float32) for weights in (layer, output)]

    steps = min(STEPS, EPOCHS * -(-len(examples) // BATCH))
    order = np.concatenate([random.permutation(len(examples)) for _ in range(EPOCHS)])
    for step, batch in enumerate(np.array_split(order[: steps * BATCH], steps), 1):
        ranker = Ranker(whiten.T @ layer, floors, output)
        of_layer, of_output = _gradients(ranker, [examples[each] for each in batch])
        rate = RATE * min(step / 20, 1 - (step - 1) / steps)
        gradients = whiten @ of_layer, of_output
        for weights, gradient, (mean, square) in zip(
            (layer, output), gradients, moments, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += max(0.01, 1 / step) * (gradient**2 - square)
            weights -= rate * (mean / (np.sqrt(square) + 1e-8) + DECAY * weights)
    return Ranker(whiten.T @ layer, floors, output)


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
    features = np.concatenate([example.features for example in batch], axis=1, dtype=np.float32)
    gains = np.concatenate([example.gains for example in batch])
    sizes = np.array([len(example.gains) for example in batch])
    starts = np.cumsum(sizes) - sizes
    units = np.empty((len(gains), HIDDEN), np.float32)
    scores = _forward(ranker.layer, ranker.floors, ranker.output, features, units)
    scores += np.concatenate([example.offsets for example in batch])
    odds = np.exp(scores - np.maximum.reduceat(scores, starts).repeat(sizes))
    shares = np.add.reduceat(gains, starts) / np.add.reduceat(odds, starts)
    errors = odds * shares.repeat(sizes) - gains
    of_output = errors @ units
    np.multiply(units > ranker.floors, errors[:, None], out=units)
    return features @ units * ranker.output, of_output
