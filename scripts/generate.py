"""Rewrites the committed files that are generated: python scripts/generate.py [OTHER_ROOT]"""

import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[1]

_RULES_HEAD = """\
# Generated from deploy/monitoring/alerts.yaml by scripts/generate.py.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: limner
spec:
"""


def protoc(*arguments: str) -> None:
    command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT / 'proto'}", *arguments]
    subprocess.run(command, check=True)


def generate(root: Path) -> None:
    descriptors = root / "service/limner/server/protocols/open_inference/inference.binpb"
    rules = root / "deploy/kubernetes/components/prometheus-operator/rules.yaml"
    for path in (descriptors, rules):
        path.parent.mkdir(parents=True, exist_ok=True)
    outputs = (f"--{kind}_out={root / 'service'}" for kind in ("python", "pyi", "grpc_python"))
    protoc(*outputs, "limner/v1/classifier.proto")
    protoc(f"--descriptor_set_out={descriptors}", "inference/inference.proto")
    alerts = (ROOT / "deploy/monitoring/alerts.yaml").read_text()
    rules.write_text(_RULES_HEAD + textwrap.indent(alerts, "  "))


if __name__ == "__main__":
    generate(Path(sys.argv[1]) if sys.argv[1:] else ROOT)
