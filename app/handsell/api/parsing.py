"""From a request's path, query string and body to validated values."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Any, get_args, get_origin
from urllib.parse import parse_qsl, unquote

import orjson
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails
from starlette.requests import Request

from handsell.api.problems import Invalid, TooLarge
from handsell.errors import BadInput
from handsell.replies import Fault

MAX_BODY_BYTES = 4 * 2**20
MAX_FAULTS = 20


class Shape:
    """What a route takes in one place, with all that can be worked out ahead of a request."""

    def __init__(self, annotation: Any, *, fixed: Collection[str] = ()):
        self._validate = TypeAdapter(annotation).validator.validate_python
        self._fixed = fixed
        self._fields = _fields_in(annotation)
        self._lists = {name for name, kind in self._fields.items() if _holds_list(kind)}

    def of_path(self, name: str, encoded: str) -> Any:
        try:
            return self._validate(unquote(encoded, errors="strict"))
        except UnicodeError:
            raise BadInput(f"Write {name} as percent-encoded UTF-8.", field=name) from None
        except ValidationError as error:
            raise Invalid([Fault(field=name, message=_message(error.errors()[0]))]) from None

    def of_query(self, query: bytes) -> Any:
        if not query:
            return self.of_values({})
        try:
            pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
        except UnicodeError:
            raise BadInput("Write the query string as percent-encoded UTF-8.") from None
        values: dict[str, Any] = {}
        for name, value in pairs:
            if name in self._fixed:
                raise BadInput(f"This route's path sets `{name}`; leave it out.", field=name)
            if name in self._lists:
                values.setdefault(name, []).append(value)
            elif name in values and name in self._fields:
                raise BadInput(f"`{name}` takes one value; give it once.", field=name)
            else:
                values[name] = value
        return self.of_values(values)

    def of_body(self, body: bytes, context: Any) -> Any:
        try:
            values = orjson.loads(body.removeprefix(b"\xef\xbb\xbf") or b"{}")
        except orjson.JSONDecodeError as error:
            raise BadInput(f"The body is not JSON in UTF-8: {error}.") from None
        if not isinstance(values, dict):
            raise BadInput("The body must be a JSON object: {...}.")
        return self.of_values(values, context)

    def of_values(self, values: dict[str, Any], context: Any = None) -> Any:
        try:
            return self._validate(values, context=context)
        except ValidationError as error:
            if (count := error.error_count()) > 10_000:  # listing them would take long
                raise BadInput(f"The request has {count:,} faults; /docs has its fields.") from None
            details = error.errors(include_url=False, include_input=False, include_context=False)
            raise Invalid([self._fault(each, values) for each in details[:MAX_FAULTS]]) from None

    def _fault(self, error: ErrorDetails, values: Any) -> Fault:
        message = _message(error)
        if error["type"] == "extra_forbidden":
            nearest = get_close_matches(str(error["loc"][-1])[:64], self._fields, n=1)
            hint = f"did you mean `{nearest[0]}`?" if nearest else "see /docs for those there are"
            message = f"there is no such field here; {hint}"
        return Fault(field=_field_path(error, values)[:300] or None, message=message)


async def read_body(request: Request) -> bytes:
    """Stops at the limit, whether or not the length was declared."""
    refusal = TooLarge("A body may have at most 4 MiB. Send it in smaller batches.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise refusal
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise refusal
    return bytes(body)


def _message(error: ErrorDetails) -> str:
    return error["msg"].removeprefix("Value error, ")


def _field_path(error: ErrorDetails, values: Any) -> str:
    """As `events[2].item_id`. Pydantic's location also names the branches of unions."""
    steps = []
    for step in error["loc"]:
        if isinstance(values, dict) and step in values:
            steps.append(f".{step}")
            values = values[step]
        elif isinstance(values, list) and isinstance(step, int):
            steps.append(f"[{step}]")
            values = values[step]
    if error["type"] == "missing":
        steps.append(f".{error['loc'][-1]}")
    return "".join(steps).removeprefix(".")


def _fields_in(annotation: Any) -> dict[str, Any]:
    """The fields of every model in an annotation, however deep."""
    fields: dict[str, Any] = {}
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {name: field.annotation for name, field in annotation.model_fields.items()}
    for inner in (*get_args(annotation), *fields.values()):
        fields = _fields_in(inner) | fields
    return fields


def _holds_list(annotation: Any) -> bool:
    return get_origin(annotation) is list or any(map(_holds_list, get_args(annotation)))
