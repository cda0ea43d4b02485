"""Letter groups: two configs share a letter exactly when a test cannot tell them apart."""

from collections.abc import Iterable
from string import ascii_letters

_ALPHABET = ascii_letters.swapcase()


def letter_groups(ranked: list[str], different: Iterable[tuple[str, str]]) -> dict[str, str]:
    """`ranked` has the highest mean first, which gets A. Piepho's insert-and-absorb method."""
    sets = [frozenset(ranked)]
    for a, b in different:
        kept = [members for members in sets if not {a, b} <= members]
        split = {members - {one} for members in sets if {a, b} <= members for one in (a, b)}
        sets = kept + [new for new in split if not any(new < other for other in (*kept, *split))]
    sets.sort(key=lambda members: [name not in members for name in ranked])
    return {
        name: "".join(_letter(index) for index, members in enumerate(sets) if name in members)
        for name in ranked
    }


def _letter(index: int) -> str:
    lap, position = divmod(index, len(_ALPHABET))
    return _ALPHABET[position] + (str(lap) if lap else "")
