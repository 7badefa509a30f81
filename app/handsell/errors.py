"""Failures that a user can act on. The doors show their message and never a traceback."""


class HandsellError(Exception):
    """Its message names the cause and, where there is one, the fix."""


class BadInput(HandsellError):
    """A request, file or setting that cannot be taken as it is."""

    def __init__(self, message: str, *, field: str | None = None, position: int | None = None):
        super().__init__(message)
        self.field = field
        self.position = position  # of the offending character, from 0, where the field is a filter


class NotFound(HandsellError):
    """The item, term or model version does not exist."""


class Forbidden(HandsellError):
    """The caller's credential does not reach this far."""


class Conflict(HandsellError):
    """Sound in itself, but at odds with the present state, such as a training under way."""


class Unavailable(HandsellError):
    """The store cannot be reached or written now. The same call may succeed later."""


class DamagedStore(Unavailable):
    """The database file is corrupt, or is no database."""


class DamagedModel(HandsellError):
    """A model folder is incomplete, altered or of an unknown format."""
