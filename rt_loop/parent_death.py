"""Ties a child process's life to its parent's."""

import ctypes

_PR_SET_PDEATHSIG = 1


def signal_on_parents_death(signal_number: int) -> None:
    """The kernel sends it, so it works even while a library hangs. 0 cancels it."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal_number), 0, 0, 0)
