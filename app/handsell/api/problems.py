"""Failures as RFC 9457 problem documents."""

import math
from collections.abc import Mapping, Sequence
from http import HTTPStatus

from starlette.responses import Response
from starlette.types import Scope

from handsell.errors import (
    BadInput,
    Conflict,
    DamagedModel,
    Forbidden,
    HandsellError,
    NotFound,
    Unavailable,
)
from handsell.replies import Fault, Problem

MEDIA_TYPE = "application/problem+json"


class Unauthorized(HandsellError):
    """The credential is missing, wrong or out of date."""


class TooLarge(HandsellError):
    """The body is over the limit."""


class TooMany(HandsellError):
    """The client has used up its allowance."""

    def __init__(self, message: str, *, wait: float):
        self.seconds = math.ceil(wait)
        super().__init__(f"{message} Try again in {self.seconds} s.")


class Invalid(HandsellError):
    """One or more fields do not fit the request's schema."""

    def __init__(self, faults: Sequence[Fault]):
        super().__init__("; ".join(f"{f.field or 'body'}: {f.message}" for f in faults[:3]))
        self.faults = faults


_STATUSES = {
    Unauthorized: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    DamagedModel: 409,
    TooLarge: 413,
    TooMany: 429,
    Unavailable: 503,
}


def refusal(scope: Scope, error: HandsellError) -> Response:
    status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 422)
    faults: Sequence[Fault] = ()
    detail, headers = str(error), {}
    match error:
        case Invalid():
            faults = error.faults
        case BadInput():
            faults = [Fault(field=error.field, message=str(error), position=error.position)]
        case Unauthorized():
            headers = {"WWW-Authenticate": "Bearer"}
        case TooMany():
            headers = {"Retry-After": str(error.seconds)}
        case Unavailable():
            headers = {"Retry-After": "1"}
            if scope.get("credential") != "secret":  # the cause can name a host or an account
                detail = "The database cannot be used now. Send the request again."
    return problem(scope, status, detail, faults, headers)


def problem(
    scope: Scope,
    status: int,
    detail: str,
    faults: Sequence[Fault] = (),
    headers: Mapping[str, str] | None = None,
) -> Response:
    document = Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        detail=detail,
        errors=list(faults),
        request_id=scope["request_id"],
    )
    return Response(document.model_dump_json(exclude_none=True), status, headers, MEDIA_TYPE)
