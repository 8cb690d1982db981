"""Carries images to another of the server's processes, and their results back."""

import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress

import msgspec
import numpy as np

from limner.results.table import Legend, Results
from limner.server.core.served import Images
from limner.server.errors import RefusalError
from limner.server.logs import log
from limner.server.processes.switchboard import Board

_LENGTH = struct.Struct("<I")
_PATIENCE_SECONDS = 0.25  # between looks at whether the other side is alive
_BUFFER_BYTES = 4 * 2**20  # the system may allow less

# From a model's name and version, and images, to their results; None to decline them.
Answer = Callable[[str, str, Images], Results | None]


class PeerFrozeError(Exception):
    """Or it was gone before it had the images."""


class PeerDiedError(Exception):
    """While it had the images."""


class _Request(msgspec.Struct, array_like=True):
    model: str
    version: str
    shape: tuple[int, ...]  # of the pixels; empty for files
    pixels: memoryview
    files: list[bytes]


class _Reply(msgspec.Struct, array_like=True):
    columns: list[memoryview]  # empty if declined
    errors: dict[int, str]


_requests, _replies = msgspec.msgpack.Decoder(_Request), msgspec.msgpack.Decoder(_Reply)


class _Link:
    def __init__(self, connection: socket.socket, is_alive: Callable[[], bool] | None = None):
        self.connection, self._is_alive = connection, is_alive
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        connection.settimeout(_PATIENCE_SECONDS if is_alive else None)

    def send(self, message: _Request | _Reply) -> None:
        msgspec.msgpack.Encoder().encode_into(message, data := bytearray(), _LENGTH.size)
        _LENGTH.pack_into(data, 0, len(data) - _LENGTH.size)
        self._move(self.connection.send, data)

    def receive(self) -> bytearray:
        self._move(self.connection.recv_into, length := bytearray(_LENGTH.size))
        self._move(self.connection.recv_into, data := bytearray(*_LENGTH.unpack(length)))
        return data

    def _move(self, step: Callable[[memoryview], int], data: bytearray) -> None:
        left = memoryview(data)
        while left:
            try:
                if not (moved := step(left)):
                    raise ConnectionResetError
                left = left[moved:]
            except TimeoutError:
                if not (self._is_alive and self._is_alive()):
                    raise PeerFrozeError from None


class Peer:
    """Another process. Thread-safe: each thread that asks it something has a link to itself."""

    def __init__(self, board: Board, slot: int, door: int) -> None:
        self._board, self._slot = board, slot
        self._door = socket.socket(fileno=door)
        self._spare: list[_Link] = []

    def is_alive(self) -> bool:
        return self._board.is_alive(self._slot)

    def is_idle(self) -> bool:
        return self._board.is_idle(self._slot)

    def ask(self, legend: Legend, images: Images) -> Results | None:
        """None if it declines."""
        link = self._sent(_request(legend, images))
        try:
            reply = _replies.decode(link.receive())
        except (OSError, PeerFrozeError) as error:
            link.connection.close()
            raise PeerDiedError if isinstance(error, OSError) else error from None
        self._spare.append(link)
        return _results(legend, reply) if reply.columns else None

    def _sent(self, request: _Request) -> _Link:
        while True:
            try:
                link, is_new = self._spare.pop(), False
            except IndexError:
                link, is_new = self._connected(), True
            try:
                link.send(request)
                return link
            except (OSError, PeerFrozeError):
                link.connection.close()
                if is_new or not self.is_alive():  # a spare one may lead to its dead forerunner
                    raise PeerFrozeError from None

    def _connected(self) -> _Link:
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                socket.send_fds(self._door, [b"."], [theirs.fileno()])
            except OSError:
                ours.close()
                raise PeerFrozeError from None
        return _Link(ours, self.is_alive)


def answer_links(mailbox: int, answer: Answer) -> None:
    """In the background, with a thread for each link, until the process ends."""

    def accept(letters: socket.socket) -> None:
        while True:
            for descriptor in socket.recv_fds(letters, 1, 1)[1]:
                link = _Link(socket.socket(fileno=descriptor))
                threading.Thread(target=serve, args=[link], daemon=True).start()

    def serve(link: _Link) -> None:
        with link.connection, suppress(OSError):
            while True:
                link.send(_reply(answer, _requests.decode(link.receive())))

    threading.Thread(target=accept, args=[socket.socket(fileno=mailbox)], daemon=True).start()


def _request(legend: Legend, images: Images) -> _Request:
    if isinstance(images, np.ndarray):
        pixels = np.ascontiguousarray(images).data
        return _Request(legend.model, legend.version, images.shape, pixels, [])
    return _Request(legend.model, legend.version, (), memoryview(b""), images)


def _reply(answer: Answer, request: _Request) -> _Reply:
    shape, results = request.shape, None
    images = np.frombuffer(request.pixels, np.uint8).reshape(shape) if shape else request.files
    try:
        results = answer(request.model, request.version, images)
    except RefusalError:
        pass
    except Exception:
        log.exception("Another worker's images failed")
    if results is None:
        return _Reply([], {})
    return _Reply([column.data for column in results.columns()], dict(results.errors))


def _results(legend: Legend, reply: _Reply) -> Results:
    columns = [
        np.frombuffer(data, like.dtype).reshape(-1, *like.shape[1:])
        for data, like in zip(reply.columns, Results.empty(legend).columns(), strict=True)
    ]
    results = Results.of(legend, columns)
    results.errors = reply.errors
    return results
