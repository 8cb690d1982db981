"""A plain HTTP client for the tests, which hides nothing and retries nothing."""

import http.client
import json
import socket
from contextlib import closing
from typing import NamedTuple


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        assert self.headers["Content-Type"] == "application/json"
        return json.loads(self.body)

    @property
    def labels(self):
        assert self.status == 200, self.body
        return [prediction["label"] for prediction in self.json["predictions"]]


def connect(server, tls=None):
    if tls:
        return http.client.HTTPSConnection(server.http_address, timeout=60, context=tls)
    return http.client.HTTPConnection(server.http_address, timeout=60)


def ask(connection, path, body=None, headers=None, method=None):
    """A body that is a dict is sent as JSON."""
    if isinstance(body, dict):
        body, headers = json.dumps(body), {"Content-Type": "application/json"} | (headers or {})
    connection.request(method or ("GET" if body is None else "POST"), path, body, headers or {})
    reply = connection.getresponse()
    return Reply(reply.status, reply.headers, reply.read())


def call(server, *request, tls=None, **options):
    with closing(connect(server, tls)) as connection:
        return ask(connection, *request, **options)


def form(*parts):
    """A multipart body and its headers, from names and contents."""
    pieces = (
        b'--edge\r\nContent-Disposition: form-data; name="%b"\r\n\r\n%b\r\n' % (name.encode(), data)
        for name, data in parts
    )
    return b"".join(pieces) + b"--edge--\r\n", {
        "Content-Type": "multipart/form-data; boundary=edge"
    }


def send_raw(server, data):
    host, _, port = server.http_address.rpartition(":")
    opened = socket.create_connection((host, port), timeout=60)
    opened.sendall(data)
    return opened


def head(length, *lines, path="/v1/classify"):
    lines = f"POST {path} HTTP/1.1", "Host: limner", f"Content-Length: {length}", *lines
    return "\r\n".join([*lines, "", ""]).encode()


def read_reply(opened):
    reply = http.client.HTTPResponse(opened)
    reply.begin()
    return Reply(reply.status, reply.headers, reply.read())
