"""Join the pieces of broken tracks, once it is known which could follow which."""

from collections.abc import Iterable


def chains(count: int, links: Iterable[tuple[int, int]]) -> list[list[int]]:
    """So many pieces, by number, in chains that follow the `(earlier, later)` links.

    The links come best first. One is passed over if it would make a chain fork or merge.
    """
    successor: dict[int, int] = {}
    continuations = set()
    for earlier, later in links:
        if earlier not in successor and later not in continuations:
            successor[earlier] = later
            continuations.add(later)
    found = [[first] for first in range(count) if first not in continuations]
    for chain in found:
        while chain[-1] in successor:
            chain.append(successor[chain[-1]])
    return found
