"""Errors that a user can mend. The command line prints them without a traceback."""


class InputError(ValueError):
    """A file, option or parameter that cannot be used."""


class MissingData(RuntimeError):
    """A data set that is not on disk and could not be downloaded."""


class BuildError(RuntimeError):
    """A notebook or a renderer that failed."""
