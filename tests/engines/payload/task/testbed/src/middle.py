"""A median that is wrong for an even number of values."""


def median(values):
    ordered = sorted(values)
    half = len(ordered) // 2
    return ordered[half]
