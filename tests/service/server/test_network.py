"""TLS, proxies and traces."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from limner import Client, ServiceError, Tls
from limner.server.ports import bound_socket
from limner.server.settings import Settings
from limner.v1 import classifier_pb2 as pb
from tests.support.environment import SNEAKER, limner, program
from tests.support.servers import Server, background, eventually, free_port, is_listening


def issue(authority, path):
    """Writes a key and its certificate in one file, and the authority's beside it."""
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(path)
    authority.cert_pem.write_to_path(path.with_suffix(".ca"))
    return path, path.with_suffix(".ca")


def is_answered(server, tls):
    with Client(server.target, tls=tls, timeout=1) as client:
        try:
            return client.classify(SNEAKER).label == "Sneaker"
        except ServiceError:
            return False


def test_mutual_tls_refuses_all_but_the_right_certificate(tmp_path):
    authority = trustme.CA()
    (own, ca), (good, _) = (issue(authority, tmp_path / name) for name in ("server", "good"))
    bad, _ = issue(trustme.CA(), tmp_path / "bad")
    with Server("--tls-cert", own, "--tls-key", own, "--tls-client-ca", ca) as server:
        assert is_answered(server, Tls(ca, good, good))
        for tls in (None, Tls(ca), Tls(ca, bad, bad), Tls(None, good, good)):
            assert not is_answered(server, tls)
        flags = "--tls-ca", ca, "--tls-cert", good, "--tls-key", good
        assert "Sneaker" in limner("classify", SNEAKER, "--target", server.target, *flags).stdout


def test_a_certificate_rotates_with_no_restart(tmp_path):
    own, ca = issue(trustme.CA(), tmp_path / "server")
    with Server("--tls-cert", own, "--tls-key", own) as server:
        own.write_text("half written")
        assert is_answered(server, Tls(ca))
        issue(trustme.CA(), own)
        assert is_answered(server, Tls(ca))


def test_calls_pass_through_haproxy(server, model, images, tmp_path):
    port = free_port()
    (tmp_path / "haproxy.cfg").write_text(
        "listen limner\n mode http\n timeout connect 5s\n timeout client 1m\n timeout server 1m\n"
        f" bind 127.0.0.1:{port} proto h2\n server one {server.target} proto h2\n"
    )
    with background(program("haproxy"), "-f", tmp_path / "haproxy.cfg"):
        eventually(lambda: is_listening(port))
        with Client(f"127.0.0.1:{port}") as client:
            assert client.classify_batch(images) == model.classify_batch(images)


@pytest.fixture
def collector():
    spans = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = ExportTraceServiceRequest.FromString(
                self.rfile.read(int(self.headers["Content-Length"]))
            )
            spans.extend(
                span for r in body.resource_spans for s in r.scope_spans for span in s.spans
            )
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{receiver.server_port}", spans
        receiver.shutdown()


def test_a_callers_trace_is_continued_by_each_exporter_named(collector, tmp_path):
    (endpoint, spans), trace = collector, "ab" * 16
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_TRACES_EXPORTER": "OTLP, console,zipkin"}
    with (tmp_path / "out").open("w") as printed, Server(env=env, stdout=printed) as server:
        metadata = [("traceparent", f"00-{trace}-{'cd' * 8}-01")]
        server.stub().Classify(pb.ClassifyRequest(files=[SNEAKER.read_bytes()]), metadata=metadata)
    assert [(span.name, span.trace_id.hex()) for span in spans] == [
        ("/limner.v1.ClassifierService/Classify", trace)
    ]
    assert json.loads((tmp_path / "out").read_text())["context"]["trace_id"] == f"0x{trace}"


def test_a_port_on_every_address_answers_over_ipv6_too():
    if not socket.has_dualstack_ipv6():
        pytest.skip("needs IPv6")
    with bound_socket(Settings(host="0.0.0.0"), 0, "--port") as bound:  # and never listens
        assert bound.family == socket.AF_INET6
        assert not bound.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY)
