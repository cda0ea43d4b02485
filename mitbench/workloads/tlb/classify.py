"""Which share of some timed loads missed the TLB, going by known hits and misses. Pure."""

from collections.abc import Mapping

Histogram = Mapping[int, int]
"""How many loads took each number of ticks."""

MOST_CONFUSED = 0.2


def _mode(histogram: Histogram) -> int:
    return max(histogram, key=lambda ticks: histogram[ticks])


def _frequencies(histogram: Histogram) -> dict[int, float]:
    total = sum(histogram.values())
    return {ticks: count / total for ticks, count in histogram.items()}


def by_threshold(loads: Histogram, hits: Histogram, misses: Histogram) -> float:
    """The share beyond the middle between the modes. Those right on it count half."""
    middle = (_mode(hits) + _mode(misses)) / 2
    return sum(
        share * (1 if ticks > middle else 0.5 if ticks == middle else 0)
        for ticks, share in _frequencies(loads).items()
    )


def by_similarity(loads: Histogram, hits: Histogram, misses: Histogram) -> float:
    """How near each tick count's frequency is to that of the misses, rather than of the hits.

    Giving each count wholly to the nearer one would call any mixture all hits or all misses. So
    nearness is graded, and counts weigh more the better they tell the two apart: least squares.
    """
    own, hit, miss = map(_frequencies, (loads, hits, misses))
    gaps = {ticks: miss.get(ticks, 0) - hit.get(ticks, 0) for ticks in {*hit, *miss}}
    along = sum((own.get(ticks, 0) - hit.get(ticks, 0)) * gap for ticks, gap in gaps.items())
    return min(1, max(0, along / sum(gap * gap for gap in gaps.values())))


def confusion(hits: Histogram, misses: Histogram) -> float:
    """The larger of the shares of known hits and known misses that the threshold gets wrong."""
    if not hits or not misses or _mode(misses) <= _mode(hits):
        return 1
    return max(by_threshold(hits, hits, misses), 1 - by_threshold(misses, hits, misses))
