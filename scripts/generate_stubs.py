"""Generates the committed code from proto/: python scripts/generate_stubs.py [FOLDER]"""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def protoc(*arguments: str) -> None:
    command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT / 'proto'}", *arguments]
    subprocess.run(command, check=True)


def generate(folder: Path) -> None:
    descriptors = folder / "limner/server/open_inference/inference.binpb"
    descriptors.parent.mkdir(parents=True, exist_ok=True)
    outputs = (f"--{kind}_out={folder}" for kind in ("python", "pyi", "grpc_python"))
    protoc(*outputs, "limner/v1/classifier.proto")
    protoc(f"--descriptor_set_out={descriptors}", "inference/inference.proto")


if __name__ == "__main__":
    generate(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "service")
