"""Starts limner's peers, each in a virtual environment of its own, on loopback."""

import json
import os
import signal
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import grpc

from tests.benchmarks.measuring import WORK
from tests.support.environment import program, run
from tests.support.servers import Server, eventually, free_port, is_listening

PEERS = Path(__file__).with_name("peers")
_PACKAGES = {
    "pytriton": ["nvidia-pytriton==0.7.0"],
    "mlserver": ["mlserver==1.7.1", "uvloop==0.21.0"],
}
_ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "LD_LIBRARY_PATH": sysconfig.get_config_var("LIBDIR"),
    "PYTHONPATH": str(PEERS),
}


@cache
def installed(peer, *packages):
    folder, packages = WORK / peer, packages or _PACKAGES[peer]
    if not folder.exists():
        run(program("uv"), "venv", "--python", sys.executable, folder)
    run("uv", "pip", "install", "--python", folder, *packages, "onnxruntime", "pillow")
    return folder / "bin"


@contextmanager
def running(port, commands, pinned=False):
    """Gives the target and the process ids. Each leads a group, which ends with it."""
    quiet, processes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}, []
    try:
        for command, cpu in zip(commands, sorted(os.sched_getaffinity(0)), strict=False):
            words = ["taskset", "-c", cpu] * pinned + command
            processes.append(
                subprocess.Popen(
                    list(map(str, words)), env=os.environ | _ENVIRONMENT, process_group=0, **quiet
                )
            )
        eventually(lambda: is_listening(port), 120)
        yield f"127.0.0.1:{port}", [process.pid for process in processes]
    finally:
        for process in processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGINT)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(2)
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def empty_handler():
    command = [sys.executable, PEERS / "empty_server.py", port := free_port()]
    return running(port, [command] * os.cpu_count(), pinned=True)


@contextmanager
def limner(*arguments, checkout=None, **options):
    """With its default workers. `checkout` is another version's folder."""
    env = {"LIMNER_WORKERS": ""} | options.pop("env", {})
    env |= {"PYTHONPATH": str(Path(checkout, "service"))} if checkout else {}
    with Server(*arguments, env=env, **options) as server:
        yield server.target, [server.process.pid]


def first_reply(target, method, request):
    """Waits until the server has started."""

    def ask():
        options = [("grpc.max_receive_message_length", -1)]
        with grpc.insecure_channel(target, options) as channel, suppress(grpc.RpcError):
            return [channel.unary_unary(method)(request, timeout=30)]

    return eventually(ask, 120)[0]


def pytriton(models, instances, queue_delay_us):
    port, named = free_port(), [f"{name}={path}" for name, path in models.items()]
    return running(
        port,
        [
            [
                installed("pytriton") / "python",
                PEERS / "pytriton_server.py",
                port,
                instances,
                queue_delay_us,
                *named,
            ]
        ],
    )


@contextmanager
def mlserver(models, workers=0, batch=0, pinned_copies=0):
    """`pinned_copies` is no setting of MLServer's: it runs whole servers as limner runs workers."""
    port, commands = free_port(), []
    with ExitStack() as stack:
        for _ in range(pinned_copies or 1):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            ports = {"grpc_port": port, "http_port": free_port(), "metrics_port": free_port()}
            settings = {
                "host": "127.0.0.1",
                "debug": False,
                "parallel_workers": workers,
                "metrics_endpoint": None,
            }
            folders = {
                "metrics_dir": str(folder / ".metrics"),
                "environments_dir": str(folder / ".envs"),
            }
            (folder / "settings.json").write_text(json.dumps(settings | ports | folders))
            for name, path in models.items():
                model = {
                    "name": name,
                    "implementation": "mlserver_model.OnnxModel",
                    "parameters": {"uri": str(path)},
                }
                (folder / name).mkdir()
                (folder / name / "model-settings.json").write_text(
                    json.dumps(model | {"max_batch_size": batch, "max_batch_time": 0.001})
                )
            commands.append([installed("mlserver") / "mlserver", "start", folder])
        yield stack.enter_context(running(port, commands, bool(pinned_copies)))
