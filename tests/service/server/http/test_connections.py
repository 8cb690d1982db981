"""What the HTTP port shares with gRPC, and what it does about awkward clients."""

import io
import json
import os
import shutil
import signal
import ssl
import time
from contextlib import ExitStack, closing
from functools import partial

import pytest
import trustme
from PIL import Image

from limner import Client
from limner.limits import MAX_MESSAGE_BYTES
from limner.model.file import model_path
from tests.support.environment import LIMNER, SNEAKER, module
from tests.support.http import ask, call, connect, head, read_reply, send_raw
from tests.support.servers import Server, eventually, is_listening, load

SHOE = SNEAKER.read_bytes()


@pytest.fixture(scope="module")
def tight():
    with Server("fashion", "--http-port=0") as running:
        yield running


def test_an_oversize_body_is_refused_before_it_is_sent(server):
    before = server.metric("requests_total", method="POST /v1/explain")
    for expect in ([], ["Expect: 100-continue"]):
        with send_raw(server, head(MAX_MESSAGE_BYTES + 1, *expect, path="/v1/explain")) as opened:
            assert opened.recv(4096).startswith(b"HTTP/1.1 413")
    eventually(lambda: server.metric("requests_total", method="POST /v1/explain") == before + 2)


def test_a_client_that_sends_an_oversize_body_anyway_reads_the_refusal(server):
    for body in (bytes(MAX_MESSAGE_BYTES + 1), (bytes(2**20) for _ in range(70))):
        reply = call(server, "/v1/classify", body)
        assert (reply.status, "64 MiB" in reply.json["error"]) == (413, True)


def test_calls_that_arrive_together_share_runs_and_get_their_own_answers(tight, model):
    Image.new("L", (1500, 1500)).save(slow := io.BytesIO(), "PNG")  # tiny, but not quick
    samples = [path.read_bytes() for path in sorted(SNEAKER.parent.glob("*.png"))]
    for files in ([b"broken", *samples], [*samples, slow.getvalue()]):
        with ExitStack() as stack:
            connections = [stack.enter_context(closing(connect(tight))) for _ in files]
            for connection in connections:
                ask(connection, "/v2")
            runs, (worker,) = tight.metric("batch_size_count"), tight.workers()
            os.kill(worker, signal.SIGSTOP)
            for connection, file in zip(connections, files, strict=True):
                connection.sock.sendall(head(len(file)) + file)
            os.kill(worker, signal.SIGCONT)
            replies = [read_reply(connection.sock).json for connection in connections]
        expected = [(p.best_guess, p.confidence, p.error) for p in model.classify_batch(files)]
        rows = (reply["predictions"][0] for reply in replies)
        assert [(row["best_guess"], row["confidence"], row["error"]) for row in rows] == expected
        assert tight.metric("batch_size_count") - runs < len(files) // 2


def test_what_is_not_http_gets_json_and_stays_out_of_the_log(tight):
    with send_raw(tight, head(3) + b"abc" + b"\x89private pixels\r\n\r\n") as opened:
        replies = b"".join(iter(lambda: opened.recv(4096), b""))
    assert "not an HTTP" in json.loads(replies.rpartition(b"\r\n\r\n")[2])["error"]
    assert "private" not in str(tight.logs())


def test_slow_and_vanished_clients_hold_nothing_for_long(tight):
    part = bytes(40 * 2**20)

    def refusal():
        with send_raw(tight, head(MAX_MESSAGE_BYTES, "Expect: 100-continue")) as opened:
            reply = opened.recv(4096)
            return reply if reply.startswith(b"HTTP/1.1 429") else None

    with ExitStack() as stack:
        silent, halting, dripping = (
            stack.enter_context(send_raw(tight, data)) for data in (b"", b"POST /v1", head(10**6))
        )
        pixels = {"data": "A" * 2**16, "height": 1, "width": 3}
        wordy = json.dumps({"pixels": pixels, "top_k": 10}).encode()
        stack.enter_context(send_raw(tight, head(len(wordy)) + wordy))  # and reads no reply
        stalled = []
        while not (refused := refusal()):
            assert len(stalled) < 20
            stalled.append(stack.enter_context(send_raw(tight, head(MAX_MESSAGE_BYTES) + part)))
        assert b"Retry-After: 1\r\n" in refused
        assert call(tight, "/v1/classify", SHOE).labels == ["Sneaker"]
        stalled[-1].close()
        eventually(lambda: not refusal())
        for _ in range(9):
            dripping.sendall(b"x")
            time.sleep(1)
        assert read_reply(dripping).status == 408
        assert all(read_reply(opened).status == 408 for opened in stalled[:-1])
        assert silent.recv(1) == halting.recv(1) == b""
        expired = partial(tight.metric, "requests_total", code="DEADLINE_EXCEEDED")
        eventually(lambda: time.sleep(0.5) or expired() == len(stalled) + 1, 120)


def test_reloading_and_draining_fail_no_call(tmp_path):
    shutil.copy(model_path("fashion-classic"), tmp_path / "m.onnx")
    with Server(tmp_path, "--http-port=0", "--drain-delay=1") as server:

        def version():
            return call(server, "/v1/classify", SHOE).json["model_version"]

        with load(version, threads=2) as results:
            first = version()
            shutil.copy(model_path("fashion"), tmp_path / "new")
            (tmp_path / "new").replace(tmp_path / "m.onnx")
            eventually(lambda: version() != first, 120)
        assert set(results) == {"ok"}

        with closing(connect(server)) as kept, send_raw(server, head(len(SHOE))) as unfinished:
            assert not ask(kept, "/v2/health/ready").headers["Connection"]
            server.process.send_signal(signal.SIGTERM)
            last = eventually(lambda: (r := ask(kept, "/v2/health/ready")).status == 503 and r)
            assert last.headers["Connection"] == "close"
            eventually(lambda: not is_listening(int(server.http_address.rpartition(":")[2])))
            unfinished.sendall(SHOE)
            assert read_reply(unfinished).labels == ["Sneaker"]
        assert server.process.wait(60) == 0


def test_a_full_house_lets_a_new_connection_in():
    few = 'ulimit -n 120 && exec "$@"'
    server = Server("fashion-classic", "--http-port=0", command=["sh", "-c", few, "sh", *LIMNER])
    with server, ExitStack() as stack:
        for _ in range(150):
            ask(stack.enter_context(closing(connect(server))), "/v2")
        assert call(server, "/v2/health/ready").status == 200


def test_an_old_connection_is_asked_to_reconnect_and_calls_are_traced(capfd):
    module("opentelemetry.sdk")
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    flags, env = ("--http-port=0", "--max-connection-age=2"), {"OTEL_TRACES_EXPORTER": "console"}
    with Server("fashion-classic", *flags, env=env) as server, closing(connect(server)) as kept:
        reply = ask(kept, "/v1/classify", SHOE, {"Traceparent": f"00-{trace}-00f067aa0ba902b7-01"})
        assert not reply.headers["Connection"]
        time.sleep(2)
        assert ask(kept, "/v1/models").headers["Connection"] == "close"
    assert trace in capfd.readouterr().out


def test_client_certificates_are_required_and_rotate(tmp_path):
    def install(authority):
        certificate = authority.issue_cert("127.0.0.1")
        certificate.private_key_and_cert_chain_pem.write_to_path(tmp_path / "both")
        authority.cert_pem.write_to_path(tmp_path / "client-ca")

    def is_let_in(trusting=None, showing=None):
        context = trusting and ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if trusting:
            trusting.configure_trust(context)
        if showing:
            showing.issue_cert("caller").configure_cert(context)
        try:
            return call(server, "/v1/classify", SHOE, tls=context).labels == ["Sneaker"]
        except OSError:
            return False

    old, new = trustme.CA(), trustme.CA()
    install(old)
    flags = [f"--tls-{name}={tmp_path / 'both'}" for name in ("cert", "key")]
    flags += [f"--tls-client-ca={tmp_path / 'client-ca'}", "--http-port=0"]
    with Server("fashion-classic", *flags) as server:
        assert is_let_in(old, old)
        assert not (is_let_in() or is_let_in(old) or is_let_in(old, new))
        install(new)
        assert is_let_in(new, new)
        assert not (is_let_in(old, old) or is_let_in(new, old))
        (tmp_path / "both").write_text("half written")
        assert is_let_in(new, new)
        assert not is_let_in()
        assert not [line for line in server.logs() if line["level"] == "error"]


def test_both_doors_are_counted_together(tight):
    before = tight.metric("predictions_total", label="Sneaker")
    with Client(tight.target) as client:
        client.classify(SHOE)
    call(tight, "/v1/classify", SHOE)
    call(tight, "/v1/classify?model=a-callers-text", SHOE)
    call(tight, "/a-callers-text")
    eventually(lambda: tight.metric("predictions_total", label="Sneaker") == before + 2)
    eventually(lambda: tight.metric("requests_total", method="POST /v1/classify", code="NOT_FOUND"))
    eventually(lambda: tight.metric("requests_total", code="UNIMPLEMENTED"))
    assert "a-callers-text" not in tight.get("/metrics")[1]
