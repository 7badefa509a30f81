"""One row's part of the loss, with the other side fixed. Training and fold-in both solve

    (w₀ VᵀV + Σⱼ (wⱼ − w₀) vⱼvⱼᵀ + λ_row I) u = Σⱼ wⱼ Cⱼ vⱼ

by conjugate gradients. V comes rotated so that VᵀV is diagonal (its `spectrum`): that removes the
k² term from every step, and preconditions the system. Vectors are a whole number of lanes wide.
"""

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Floats, Ints, inlined, kernel
from handsell.algorithms.lanes import LANES, load, prefetch, repeated, store, total

ZERO, ONE = np.float32(0), np.float32(1)
AHEAD = 16  # entries between asking memory for a vector and needing it


@inlined
def _add_entries(
    others: Ints,
    weights: Floats,
    targets: Floats,
    start: int,
    stop: int,
    fixed: Floats,
    w0: np.float32,
    pull: np.float32,
    vector: Floats,
    out: Floats,
    wanted: bool,
) -> np.float32:
    """The entries' share of the system's matrix times `vector`, less `pull` times its right side.

    Gives its dot product with `vector`, and adds it to `out` if the rest is `wanted`.
    """
    width, last, curvature = fixed.shape[1], stop - 1, ZERO
    for entry in range(start, stop, 4):
        if pull:  # a row's first pass: later ones find its vectors in the cache
            for coming in range(entry + AHEAD, min(entry + AHEAD + 4, len(others))):
                for f in range(0, width, LANES):
                    prefetch(fixed, others[np.uint64(coming)] * width + f)
        # Unsigned indices spare the test for negative ones.
        a, b = np.uint64(entry), np.uint64(min(entry + 1, last))
        c, d = np.uint64(min(entry + 2, last)), np.uint64(min(entry + 3, last))
        va, vb, vc, vd = others[a] * width, others[b] * width, others[c] * width, others[d] * width
        sa = sb = sc = sd = repeated(0)
        for f in range(0, width, LANES):
            part = load(vector, f)
            sa += load(fixed, va + f) * part
            sb += load(fixed, vb + f) * part
            sc += load(fixed, vc + f) * part
            sd += load(fixed, vd + f) * part
        ta, tb, tc, td = total(sa), total(sb), total(sc), total(sd)
        ca = (weights[a] - w0) * ta - pull * weights[a] * targets[a]
        cb = (weights[b] - w0) * tb - pull * weights[b] * targets[b] if b > a else ZERO
        cc = (weights[c] - w0) * tc - pull * weights[c] * targets[c] if c > b else ZERO
        cd = (weights[d] - w0) * td - pull * weights[d] * targets[d] if d > c else ZERO
        curvature += ca * ta + cb * tb + cc * tc + cd * td
        for f in range(0, width if wanted else 0, LANES):
            part = load(fixed, va + f) * ca + load(fixed, vb + f) * cb
            store(out, f, load(out, f) + part + load(fixed, vc + f) * cc + load(fixed, vd + f) * cd)
    return curvature


@kernel
def improve_rows(
    starts: NDArray[np.int64],
    others: Ints,
    weights: Floats,
    targets: Floats,
    penalties: Floats,
    rows: Floats,
    fixed: Floats,
    spectrum: Floats,
    unobserved_weight: float,
    steps: int,
    tolerance: float,
    relaxation: float,
) -> None:
    """Move each row `relaxation` times as far as `steps` steps take it, in place.

    A row stops early once its squared residual has shrunk by `tolerance`. With a relaxation below
    2, the loss cannot rise.
    """
    width, w0 = fixed.shape[1], np.float32(unobserved_weight)
    floor = np.float32(1e-5 * w0 * spectrum[0] + 1e-6)  # for directions that nothing penalises
    memory = np.empty(4 * width + LANES, np.float32)
    scratch = memory[-np.int64(memory.ctypes.data) // 4 % LANES :]
    direction, product = scratch[:width], scratch[width : 2 * width]
    residual, scaled = scratch[2 * width : 3 * width], scratch[3 * width : 4 * width]

    for row in range(len(rows)):
        start, stop, penalty, at = starts[row], starts[row + 1], penalties[row], row * width
        if start == stop:
            continue
        # Step 0 finds the residual: it takes the whole way from zero to the row, and moves nothing.
        for f in range(0, width, LANES):
            store(direction, f, load(rows, at + f))
            store(residual, f, repeated(0))
        size = goal = ZERO
        for step in range(steps + 1):
            sums = repeated(0)
            for f in range(0, width, LANES):
                part = (load(spectrum, f) * w0 + penalty) * load(direction, f)
                store(product, f, part)
                sums += part * load(direction, f)
            pull, more = ZERO if step else ONE, step < steps
            curvature = total(sums) + _add_entries(
                others, weights, targets, start, stop, fixed, w0, pull, direction, product, more
            )
            length = ONE
            if step:
                if not curvature > 1e-30:
                    break
                length = size / curvature
                for f in range(0, width, LANES):
                    move = load(direction, f) * (length * relaxation)
                    store(rows, at + f, load(rows, at + f) + move)
                if not more:
                    break
            sums = repeated(0)
            for f in range(0, width, LANES):
                left = load(residual, f) - load(product, f) * length
                part = left / (load(spectrum, f) * w0 + (penalty + floor))
                store(residual, f, left)
                store(scaled, f, part)
                sums += left * part
            previous, size = size, total(sums)
            if not step:
                goal = np.float32(size * tolerance)
            if size <= goal:
                break
            keep = size / previous if step else ZERO
            for f in range(0, width, LANES):
                store(direction, f, load(scaled, f) + load(direction, f) * keep)


@kernel
def solve_row(
    others: Ints,
    weights: Floats,
    targets: Floats,
    fixed: Floats,
    spectrum: Floats,
    fixed_count: float,
    unobserved_weight: float,
    regularization: float,
    frequency_exponent: float,
) -> Floats:
    """One row from a cold start, to convergence. Others with no vector are left out."""
    width, count = fixed.shape[1], 0
    known = np.empty(len(others), np.int32)
    known_weights = np.empty(len(others), np.float32)
    known_targets = np.empty(len(others), np.float32)
    for entry in range(len(others)):
        if 0 <= others[entry] < len(fixed):
            squares = repeated(0)
            for f in range(0, width, LANES):
                part = load(fixed, others[entry] * width + f)
                squares += part * part
            known[count] = others[entry]
            known_weights[count], known_targets[count] = weights[entry], targets[entry]
            count += total(squares) > 0

    starts, penalties = np.empty(2, np.int64), np.empty(1, np.float32)
    starts[0], starts[1] = 0, count
    penalties[0] = regularization * (count + unobserved_weight * fixed_count) ** frequency_exponent
    row = np.empty((1, width), np.float32)
    for f in range(0, width, LANES):
        store(row, f, repeated(0))
    improve_rows(
        starts, known, known_weights, known_targets, penalties, row, fixed, spectrum,
        unobserved_weight, 4 * width, 1e-8, 1.0,
    )  # fmt: skip
    return row[0]
