"""The one form in which the API refuses a request, and the code for each cause."""

import sqlite3
from enum import StrEnum

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from affectd.common.errors import AffectdError, InputError
from affectd.protocol.commands import Error
from affectd.protocol.schema import Closed
from affectd.tutor.server.api.web import reply
from affectd.tutor.server.live.messenger import NO_ANSWER, REFUSALS, RefusedError


class Cause(StrEnum):
    BAD_REQUEST = "bad_request"
    BAD_TOKEN = "bad_token"
    NOT_YOUR_CLASS = "not_your_class"
    NOT_ALLOWED = "not_allowed"
    NOT_FOUND = "not_found"
    BAD_METHOD = "bad_method"
    TOO_SLOW = "too_slow"
    IN_LESSON = "in_lesson"
    DESK_BUSY = "desk_busy"
    DESK_OFFLINE = "desk_offline"
    LESSON_ENDED = "lesson_ended"
    PAUSED = "paused"
    REFUSED = "refused"
    TOO_LARGE = "too_large"
    UNKNOWN_HOST = "unknown_host"
    KEY_REUSED = "key_reused"
    RATE_LIMITED = "rate_limited"
    TOO_MANY_STREAMS = "too_many_streams"
    UNAVAILABLE = "unavailable"
    STORAGE_FAILED = "storage_failed"


STATUSES = {
    400: (Cause.BAD_REQUEST,),
    401: (Cause.BAD_TOKEN,),
    403: (Cause.NOT_ALLOWED, Cause.NOT_YOUR_CLASS),
    404: (Cause.NOT_FOUND,),
    405: (Cause.BAD_METHOD,),
    408: (Cause.TOO_SLOW,),
    409: (
        *(Cause.REFUSED, Cause.IN_LESSON, Cause.DESK_BUSY, Cause.DESK_OFFLINE),
        *(Cause.LESSON_ENDED, Cause.PAUSED),
    ),
    413: (Cause.TOO_LARGE,),
    421: (Cause.UNKNOWN_HOST,),
    422: (Cause.KEY_REUSED,),
    429: (Cause.RATE_LIMITED, Cause.TOO_MANY_STREAMS),
    503: (Cause.UNAVAILABLE,),
    507: (Cause.STORAGE_FAILED,),
}
RETRY_AFTER_S = {Cause.RATE_LIMITED: 1, Cause.TOO_MANY_STREAMS: 10, Cause.UNAVAILABLE: 2}
_STATUS_OF = {cause: status for status, causes in STATUSES.items() for cause in causes}
_FROM_UNIT = {
    NO_ANSWER: Cause.UNAVAILABLE,
    REFUSALS[Error.UNAVAILABLE]: Cause.UNAVAILABLE,
    REFUSALS[Error.RATE_LIMITED]: Cause.RATE_LIMITED,
    REFUSALS[Error.IN_LESSON]: Cause.DESK_BUSY,
    REFUSALS[Error.NO_LESSON]: Cause.LESSON_ENDED,
    REFUSALS[Error.PAUSED]: Cause.PAUSED,
}


class Problem(Closed, frozen=True):
    """Why a request was refused. `code` is for programs, and `error` for people."""

    code: Cause
    error: str


class ApiError(AffectdError):
    def __init__(self, cause: Cause, text: str) -> None:
        super().__init__(text)
        self.cause = cause

    def response(self) -> Response:
        headers = {"WWW-Authenticate": "Bearer"} if self.cause is Cause.BAD_TOKEN else {}
        if self.cause in RETRY_AFTER_S:
            headers["Retry-After"] = str(RETRY_AFTER_S[self.cause])
        return reply(Problem(self.cause, str(self)), _STATUS_OF[self.cause], headers)


def _translated(request: Request, error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case HTTPException(status_code=404 | 405):
            text = f"There is no {request.method} at this path. See /api/v1/openapi.json."
            return ApiError(STATUSES[error.status_code][0], text)
        case HTTPException():
            return ApiError(STATUSES[error.status_code][0], error.detail)
        case RefusedError():
            return ApiError(_FROM_UNIT.get(str(error), Cause.REFUSED), str(error))
        case InputError():
            return ApiError(Cause.BAD_REQUEST, str(error))
    return ApiError(Cause.STORAGE_FAILED, f"The server cannot use its disk: {error}.")


async def _explain(request: Request, error: Exception) -> Response:
    response = _translated(request, error).response()
    response.headers.update(getattr(error, "headers", None) or {})
    return response


ERROR_HANDLERS = dict.fromkeys(
    (ApiError, HTTPException, RefusedError, InputError, sqlite3.Error), _explain
)
