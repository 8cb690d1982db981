from contextlib import ExitStack

import pytest
import trustme

from limner import Client, ServiceError, Tls
from tests.support.environment import SNEAKER, program, run
from tests.support.servers import Server, eventually

NAMES = "localhost", "127.0.0.1"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tls")


@pytest.fixture(scope="module")
def servers(folder):
    """By target. Each one's certificate has only its own name."""
    authority = trustme.CA()
    (folder / "roots").mkdir()
    authority.cert_pem.write_to_path(folder / "roots/ca.pem")
    with ExitStack() as stack:
        started = {}
        for name in NAMES:
            authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(folder / name)
            flags = "--tls-cert", folder / name, "--tls-key", folder / name
            server = stack.enter_context(Server("fashion-classic", *flags))
            started[f"{name}:{server.port}"] = server
        yield started


def test_each_target_is_checked_against_its_own_name(servers, folder):
    def all_have_answered():
        assert client.classify(SNEAKER).label == "Sneaker"
        return all(server.metric("requests_total") for server in servers.values())

    tls = Tls(folder / "roots/ca.pem")
    with Client(list(servers), tls=tls) as client:
        eventually(all_have_answered)
    swapped = [f"{name}:{s.port}" for name, s in zip(NAMES[::-1], servers.values(), strict=True)]
    with Client(swapped, tls=tls) as client, pytest.raises(ServiceError, match="no server answers"):
        client.is_serving()


@pytest.mark.parametrize(
    ("variable", "place"), [("SSL_CERT_FILE", "roots/ca.pem"), ("SSL_CERT_DIR", "roots")]
)
def test_with_no_authority_named_the_systems_are_trusted(
    servers, folder, monkeypatch, variable, place
):
    target = next(iter(servers))
    with Client(target, tls=Tls()) as client, pytest.raises(ServiceError):
        client.is_serving()
    if variable == "SSL_CERT_DIR":
        run(program("openssl"), "rehash", folder / place)
    monkeypatch.setenv(variable, str(folder / place))
    with Client(target, tls=Tls()) as client:
        assert client.is_serving()
