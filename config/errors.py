"""Errors that reach the user as one message and an exit code. Imports nothing, so any command can."""


class GazedError(Exception):
    """The message names the cause and the remedy."""

    exit_code = 1


class Refusal(GazedError):
    """A valid request that cannot be carried out now."""


class InputError(GazedError):
    """Bad usage, configuration or input file."""

    exit_code = 2


class NoDaemon(GazedError):
    exit_code = 3
