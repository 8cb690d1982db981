"""What stands between clients and servers, on loopback."""

import socket
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress

_TYPE_A = 1


@contextmanager
def _serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@contextmanager
def name_server(addresses):
    """Gives a target's prefix, under which any name stands for the IPv4 `addresses()`."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            query, sender = self.request
            question = query[12 : query.index(0, 12) + 5]
            found = addresses() if int.from_bytes(question[-4:-2]) == _TYPE_A else []
            header = query[:2] + struct.pack(">5H", 0x8580, 1, len(found), 0, 0)
            record = struct.pack(">3HIH", 0xC00C, _TYPE_A, 1, 30, 4)
            answers = b"".join(record + socket.inet_aton(address) for address in found)
            sender.sendto(header + question + answers, self.client_address)

    with _serving(socketserver.UDPServer(("127.0.0.1", 0), Handler)) as port:
        yield f"dns://127.0.0.1:{port}/"


@contextmanager
def fragile_relay(port, poison, deaths):
    """Gives a target that leads to `port`. Like a worker that dies, it drops a connection on which
    `poison` arrives, and adds itself to `deaths`."""

    def copy(source, sink):
        with suppress(OSError):
            while (data := source.recv(2**16)) and poison not in data:
                sink.sendall(data)
            if data:
                deaths.append(source.getsockname())
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as server:
                threading.Thread(target=copy, args=[server, self.request], daemon=True).start()
                copy(self.request, server)

    relay = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
    relay.daemon_threads = True
    with _serving(relay) as own_port:
        yield f"127.0.0.1:{own_port}"
