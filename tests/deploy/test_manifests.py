import json
import re
import secrets
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pytest
import trustme
import yaml

from tests.support.environment import ROOT, program, run
from tests.support.servers import background, eventually, free_port

KUBERNETES = ROOT / "deploy/kubernetes"
TREES = [KUBERNETES / "base", *sorted((KUBERNETES / "overlays").iterdir())]


def open_definition(kind):
    """Stands in for one of the Prometheus Operator's definitions. It checks only the metadata."""
    plural, schema = (
        f"{kind.lower()}s",
        {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    )
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com",
            "names": {"kind": kind, "plural": plural},
            "scope": "Namespaced",
            "versions": [
                {
                    "name": "v1",
                    "served": True,
                    "storage": True,
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """Runs kubectl against a real API server on loopback."""
    etcd, apiserver, client = map(program, ("etcd", "kube-apiserver", "kubectl"))
    folder, token, authority = tmp_path_factory.mktemp("cluster"), secrets.token_hex(), trustme.CA()
    store, peer, port = (
        f"http://127.0.0.1:{free_port()}",
        f"http://127.0.0.1:{free_port()}",
        free_port(),
    )
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        folder / "key.pem"
    )
    authority.cert_pem.write_to_path(folder / "ca.pem")
    (folder / "tokens.csv").write_text(f"{token},test,test,system:masters\n")
    (folder / "kubeconfig").touch()

    def call(*arguments, **options):
        access = (
            f"--server=https://127.0.0.1:{port}",
            f"--token={token}",
            "--certificate-authority=ca.pem",
        )
        return run(
            client,
            "--kubeconfig=kubeconfig",
            "--cache-dir=cache",
            *access,
            *arguments,
            cwd=folder,
            **options,
        )

    store_flags = (
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls={peer}",
    )
    api_flags = [
        *(f"--etcd-servers={store}", f"--secure-port={port}", "--token-auth-file=tokens.csv"),
        *(
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
        ),
        *(
            "--tls-cert-file=key.pem",
            "--tls-private-key-file=key.pem",
            "--service-account-issuer=test",
        ),
        *("--service-account-key-file=key.pem", "--service-account-signing-key-file=key.pem"),
        "--service-cluster-ip-range=10.96.0.0/24",
    ]
    with ExitStack() as stack:
        for command in ([etcd, *store_flags], [apiserver, *api_flags]):
            stack.callback(stack.enter_context(background(*command, cwd=folder)).kill)
        eventually(lambda: call("get", "--raw=/readyz", check=False).returncode == 0, 90)
        definitions = map(open_definition, ("ServiceMonitor", "PrometheusRule"))
        call(
            "apply",
            "-f",
            KUBERNETES / "base/namespace.yaml",
            "-f",
            "-",
            input=yaml.dump_all(definitions),
        )
        call("wait", "--for=condition=Established", "crd", "--all")
        yield call


def dry_run(kubectl, manifests):
    # The restricted profile rejects pods, but only warns of a Deployment's template.
    flags = "--dry-run=server", "--validate=strict", "--warnings-as-errors"
    return kubectl("apply", *flags, "-f", "-", input=manifests, check=False)


@pytest.mark.parametrize("tree", TREES, ids=lambda tree: tree.name)
def test_the_api_server_accepts_the_manifests_under_the_restricted_profile(kubectl, tree):
    done = dry_run(kubectl, run(program("kustomize"), "build", tree).stdout)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "fault", [("Escalation: false", "Escalation: true"), ("periodSeconds", "period")]
)
def test_that_check_can_fail(kubectl, fault):
    assert dry_run(
        kubectl, run(program("kustomize"), "build", TREES[0]).stdout.replace(*fault)
    ).returncode


def built(tree):
    documents = yaml.safe_load_all(run(program("kustomize"), "build", tree).stdout)
    return {document["kind"]: document["spec"] for document in documents if "spec" in document}


def test_the_gpu_overlay_never_asks_for_more_gpus_than_it_has_replicas():
    objects = built(KUBERNETES / "overlays/gpu")
    assert "HorizontalPodAutoscaler" not in objects
    assert objects["Deployment"]["replicas"] == 2
    assert objects["Deployment"]["strategy"]["rollingUpdate"]["maxSurge"] == 0


@pytest.mark.parametrize("name", ["Dockerfile", "Dockerfile.gpu"])
def test_each_port_of_an_image_can_be_reached(name):
    objects = built(TREES[0])
    (container,) = objects["Deployment"]["template"]["spec"]["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    exposed = re.search(r"EXPOSE (.*)", (ROOT / "deploy" / name).read_text())[1]
    assert set(map(int, exposed.split())) == set(ports.values())
    rules = objects["NetworkPolicy"]["ingress"]
    assert {port["port"] for rule in rules for port in rule["ports"]} == set(ports)
    assert {port["targetPort"] for port in objects["Service"]["ports"]} == set(ports)


def test_every_image_tag_is_the_projects_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    files = [ROOT / "docs/deploying.md", *filter(Path.is_file, (ROOT / "deploy").rglob("*"))]
    tags = {tag for file in files for tag in re.findall(r"limner:(\d+\.[\d.]+)", file.read_text())}
    assert tags == {version}


def test_compose_is_valid_on_loopback_and_mounts_what_exists():
    done = run(
        program("docker-compose"), "-f", ROOT / "deploy/compose.yaml", "config", "--format=json"
    )
    services = json.loads(done.stdout)["services"].values()
    assert {port["host_ip"] for service in services for port in service["ports"]} == {"127.0.0.1"}
    for mount in (mount for service in services for mount in service["volumes"]):
        assert mount["type"] == "volume" or (ROOT / mount["source"]).exists()
