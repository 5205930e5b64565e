"""python -c THIS REQUESTS REPLIES PORT PATH: sends the requests of a tenant of the kind `http`, side by side.

The first line that it reads is the body, as JSON. Each further one is a request's index and its row of a trace. When a
request is done it replies with the number of those that it had read before, and the times of its tokens and of its end.
When one fails it replies with "!" and the cause.
"""

import http.client
import json
import os
import re
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

MOST_AT_ONCE = 4096
FIELD = re.compile(r"\{(index|row\.[^{}]+)\}")


class ResponseError(Exception):
    pass


class NotReadyError(ResponseError):
    pass


def filled(value, index: int, row):
    """The body of one request. A field that is a whole string keeps its type."""

    def field(match: re.Match):
        if match[1] == "index":
            return index
        name = match[1].removeprefix("row.")
        if not isinstance(row, dict) or name not in row:
            raise ResponseError(f"the body has {match[0]}, and its arrivals have no such column")
        return row[name]

    if isinstance(value, dict):
        return {key: filled(item, index, row) for key, item in value.items()}
    if isinstance(value, list):
        return [filled(item, index, row) for item in value]
    if not isinstance(value, str):
        return value
    whole = FIELD.fullmatch(value)
    return field(whole) if whole else FIELD.sub(lambda match: str(field(match)), value)


def has_token(choice: dict) -> bool:
    delta = choice.get("delta") or {}
    return bool(choice.get("text") or any(value for key, value in delta.items() if key != "role"))


def token_times(response: http.client.HTTPResponse) -> list:
    """Reads the server-sent events of a completion."""
    times, finished = [], False
    for line in response:
        now = time.monotonic_ns()
        name, _, data = line.strip().partition(b":")
        if name not in (b"data", b"error"):
            continue
        if data.strip() == b"[DONE]":
            return times
        event = json.loads(data)
        if name == b"error" or event.get("error"):
            raise ResponseError(f"its server sent an error: {data.decode()}")
        choices = event.get("choices") or []
        finished = finished or any(choice.get("finish_reason") for choice in choices)
        if any(map(has_token, choices)):
            times.append(now)
    if not finished:
        raise ResponseError("its server's stream ended before the completion did")
    return times


def request(port: int, path: str, body) -> list:
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        if body is None:
            connection.request("GET", path)
        else:
            connection.request("POST", path, json.dumps(body).encode(), {"Content-Type": "application/json"})
        response = connection.getresponse()
        if not 200 <= response.status < 300:
            kind = NotReadyError if response.status == http.HTTPStatus.SERVICE_UNAVAILABLE else ResponseError
            raise kind(f"its server answered {response.status}: {response.read(500).decode(errors='replace')}")
        if response.headers.get_content_type() == "text/event-stream":
            return [*token_times(response), time.monotonic_ns()]
        response.read()
        return [time.monotonic_ns()]


def first_request(port: int, path: str, body) -> list:
    """Waits for the server to listen, and to load its model."""
    while True:
        try:
            return request(port, path, body)
        except (ConnectionRefusedError, NotReadyError):
            time.sleep(0.02)


def main(requests: int, replies: int, port: int, path: str) -> None:
    writing = threading.Lock()

    def serve(number: int, line: bytes) -> None:
        index, _, row = line.partition(b" ")
        try:
            own = filled(body, int(index), json.loads(row) if row.strip() else None)
            reply = " ".join(map(str, [number, *(request if number else first_request)(port, path, own)]))
        except Exception as error:
            cause = str(error) if isinstance(error, ResponseError) else f"a request failed: {error!r}"
            reply = "!" + " ".join(cause.split())
        with writing:
            print(reply, file=output, flush=True)

    with os.fdopen(requests, "rb") as lines, os.fdopen(replies, "w", errors="replace") as output:
        body = json.loads(next(lines))
        pool = ThreadPoolExecutor(MOST_AT_ONCE)
        for number, line in enumerate(lines):
            pool.submit(serve, number, line)


main(int(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
