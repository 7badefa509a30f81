"""Arrays in, arrays out. All Numba lives here."""
