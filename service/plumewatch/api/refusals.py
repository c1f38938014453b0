"""Refusals as `{"detail": "one sentence"}`. None repeats what was sent."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from sqlalchemy.exc import DBAPIError
from starlette.exceptions import HTTPException

from plumewatch.errors import (
    ConflictError,
    InputError,
    NotFoundError,
    PlumewatchError,
    describe_invalid,
)
from plumewatch.store.database import cause_of

_STATUS = {InputError: 422, NotFoundError: 404, ConflictError: 409}


class Refusal(BaseModel):
    """The reason why a request was refused."""

    detail: str


def handle_refusals(app: FastAPI) -> None:
    """Answer the service's own errors, bad requests and a failing database with a `Refusal`."""

    @app.exception_handler(PlumewatchError)
    async def refuse(_: Request, error: PlumewatchError) -> JSONResponse:
        status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 503)
        return JSONResponse({"detail": str(error)}, status)

    # FastAPI's own handler quotes the input, password and all.
    @app.exception_handler(RequestValidationError)
    async def refuse_invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        problems = [{**p, "loc": p["loc"][1:] or p["loc"]} for p in error.errors()]
        if isinstance(error.body, bytes):
            detail = "send the body as JSON, with the header 'Content-Type: application/json'"
        elif problems[0]["type"] == "json_invalid":
            cause, position = problems[0]["ctx"]["error"], problems[0]["loc"][0]
            detail = f"the body is not valid JSON: {cause}, at character {position}"
        else:
            detail = describe_invalid(problems)
        return JSONResponse({"detail": detail}, 422)

    @app.exception_handler(400)
    async def refuse_unparsed(_: Request, error: HTTPException) -> JSONResponse:
        not_text = isinstance(error.__cause__, UnicodeError)
        return JSONResponse({"detail": "the body must be UTF-8" if not_text else error.detail}, 400)

    @app.exception_handler(DBAPIError)
    async def refuse_unreadable(_: Request, error: DBAPIError) -> JSONResponse:
        return JSONResponse({"detail": f"the database cannot be read: {cause_of(error)}"}, 503)
