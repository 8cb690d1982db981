"""Finds the route for a request's verb and path."""

import re
from functools import lru_cache, partial
from typing import NamedTuple, NoReturn
from urllib.parse import parse_qsl, unquote

from limner.server.core.calls import Call
from limner.server.errors import RefusalError
from limner.server.http.exchange import Pairs, Request, Route


class UnknownPathError(RefusalError):
    code, http_status = "UNIMPLEMENTED", 404  # NOT_FOUND would raise the alert for a lost model


class WrongVerbError(RefusalError):
    code, http_status = "UNIMPLEMENTED", 405

    def __init__(self, allowed: str) -> None:
        super().__init__(f"this path takes {allowed}")
        self.allowed = allowed


class Match(NamedTuple):
    route: Route
    name: str  # for the metrics, so never a caller's text
    names: tuple[str, ...] = ()
    query: Pairs = ()


class Router:
    def __init__(self, routes: list[Route]) -> None:
        self._routes = [(re.compile(r.pattern or re.escape(r.path)), r) for r in routes]
        self.match = lru_cache(maxsize=256)(self._match)

    def _match(self, verb: str, target: str) -> Match:
        """Where there is no route, gives one that refuses."""
        path, _, query = target.partition("?")
        for pattern, route in self._routes:
            if not (found := pattern.fullmatch(path.removesuffix("/"))):
                continue
            if route.verb != verb.replace("HEAD", "GET"):
                return Match(Route("", "", partial(_refuse_verb, route.verb)), "HTTP")
            names = tuple(map(unquote, found.groups("")))
            return Match(route, f"{route.verb} {route.path}", names, tuple(parse_qsl(query)))
        return Match(Route("", "", _refuse_path), "HTTP")


def _refuse_verb(allowed: str, call: Call, request: Request) -> NoReturn:
    raise WrongVerbError(allowed)


def _refuse_path(call: Call, request: Request) -> NoReturn:
    raise UnknownPathError(
        "there is no such path; try POST /v1/classify, GET /openapi.json, "
        "or the Open Inference Protocol under /v2"
    )
