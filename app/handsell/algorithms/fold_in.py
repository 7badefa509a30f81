"""A visitor's vector, solved from their history against fixed item vectors."""

from typing import NamedTuple

from handsell.algorithms.arrays import ByItem, Floats, Ints, inlined
from handsell.algorithms.least_squares import solve_row


class Factors(NamedTuple):
    """Item vectors, and the constants of the loss that made them."""

    items: ByItem  # in the eigenbasis of their Gram matrix; zero columns fill the last lane
    spectrum: Floats  # that matrix's diagonal
    trained_items: float  # how many vectors are not zero
    unobserved_weight: float
    regularization: float
    frequency_exponent: float


@inlined
def fold_in(factors: Factors, items: Ints, weights: Floats, targets: Floats) -> Floats:
    """`items` are distinct and `weights` are not negative. Items with no vector add nothing."""
    vectors, spectrum, trained, w0, regularization, exponent = factors
    return solve_row(
        items, weights, targets, vectors, spectrum, trained, w0, regularization, exponent
    )
