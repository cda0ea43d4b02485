"""Two-level designs that estimate many effects from few runs (Plackett and Burman). Pure."""

from itertools import count, product

Row = tuple[bool, ...]


def orthogonal(factors: int) -> list[Row]:
    """A few more rows than factors. Any two columns are balanced; the first row is all False."""
    # Paley's construction: the squares modulo a prime that leaves 3 when divided by 4.
    prime = next(n for n in count(3, 4) if n >= factors and all(n % d for d in range(2, n)))
    squares = {number * number % prime for number in range(prime)}
    rows = [tuple((i + shift) % prime in squares for i in range(factors)) for shift in range(prime)]
    return [(False,) * factors, *rows]


def folded(factors: int) -> list[Row]:
    """With each row's mirror image, no interaction of two factors passes for a factor's effect."""
    if factors <= 4:
        return list(product((False, True), repeat=factors))
    # The rows of a design for one factor less, and a column that tells the two halves apart.
    half = [(*row, False) for row in orthogonal(factors - 1)]
    return [*half, *(tuple(not level for level in row) for row in half)]
