"""Legal loads that take the most memory. Each gives how many calls ended with each status."""

import queue
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import grpc

from limner.v1 import classifier_pb2 as pb

CLASSIFY = "/limner.v1.ClassifierService/Classify"
_SECONDS = 300


@cache
def large_request():
    """60 MiB: three raw grey pictures of 21 megapixels."""
    pixels = pb.Pixels(data=bytes(60 * 2**20), height=4096, width=5120, channels=1)
    return pb.ClassifyRequest(pixels=pixels).SerializeToString()


def status(action):
    try:
        action()
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def at_once(count, action):
    with ThreadPoolExecutor(count) as pool:
        return Counter(pool.map(lambda _: status(action), range(count)))


def calls(server, count, request, method=CLASSIFY):
    def call():
        with server.channel() as channel:
            channel.unary_unary(method)(request, timeout=_SECONDS)

    return at_once(count, call)


def busy_streams(server, count, messages):
    def stream():
        with server.channel() as channel:
            requests = iter([large_request()] * messages)
            replies = channel.stream_stream(f"{CLASSIFY}Stream")(requests, timeout=_SECONDS)
            assert len(list(replies)) == messages

    return at_once(count, stream)


def idle_streams(server, count):
    """Each is answered one large message, and stays open until the last has been."""
    outboxes, streams, results = [queue.SimpleQueue() for _ in range(count)], [], Counter()
    with server.channel() as channel:
        for outbox in outboxes:
            outbox.put(large_request())
            streams.append(channel.stream_stream(f"{CLASSIFY}Stream")(iter(outbox.get, None)))
            results[status(streams[-1].next)] += 1
        for outbox in outboxes:
            outbox.put(None)
    return results


def status_mib(pid, field):
    (line,) = (s for s in Path(f"/proc/{pid}/status").read_text().splitlines() if field in s)
    return int(line.split()[1]) / 1024


def forget_peak(pid):
    Path(f"/proc/{pid}/clear_refs").write_text("5")
