"""A child process. It does as its supervisor says, until its stdin closes."""

import json
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgspec

from limner.errors import LimnerError
from limner.server.logs import configure_logging, log
from limner.server.processes.messages import HEARTBEAT_SECONDS, Command, Report, line
from limner.server.processes.roles import DeviceHolder, Role, Worker
from limner.server.processes.switchboard import Wiring
from limner.server.settings import Settings

_AT_ONCE = {"series", "drain"}  # the others take turns, and a load can be long
_sending = threading.Lock()


def obey(role: Role) -> None:
    """Its stdin closes however the supervisor ends."""
    has_ended = threading.Event()
    heart = threading.Thread(target=_beat, args=[has_ended], daemon=True)
    heart.start()
    with ThreadPoolExecutor(1) as in_turn:
        while (text := sys.stdin.buffer.readline()).endswith(b"\n"):
            command = msgspec.json.decode(text, type=Command)
            if command.name in _AT_ONCE:
                _carry_out(role, command, b"")
            else:
                in_turn.submit(_carry_out, role, command, sys.stdin.buffer.read(command.data_bytes))
        in_turn.shutdown(cancel_futures=True)
    role.stop(grace_period=1)
    has_ended.set()
    heart.join()  # or it might hold stdout's lock as Python ends


def _carry_out(role: Role, command: Command, data: bytes) -> None:
    report = Report(command.number)
    try:
        report.result = getattr(role, command.name)(*command.arguments, *[data] * bool(data))
    except LimnerError as error:
        report.error = str(error)
    except Exception as error:  # the models that it has go on serving
        log.exception("A command failed", extra={"command": command.name})
        report.error = f"a worker failed to {command.name}: {error!r}"
    _send(report)


def _beat(has_ended: threading.Event) -> None:
    while not has_ended.wait(HEARTBEAT_SECONDS):
        _send(Report())


def _send(report: Report) -> None:
    with _sending, suppress(OSError):
        sys.stdout.buffer.write(line(report))
        sys.stdout.buffer.flush()


def _switch_threads_seldom() -> None:
    """A thread that is given the CPU while another holds the interpreter lock can only go back to
    sleep. So a woken thread does not interrupt its waker, and waiting ones seldom wake to ask."""
    sys.setswitchinterval(0.02)
    with suppress(AttributeError, OSError):  # only Linux has this, and a sandbox may forbid it
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def main() -> None:
    # A signal to the whole process group must not cut the supervisor's drain short.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    settings, wiring = msgspec.convert(json.loads(sys.argv[1]), tuple[Settings, Wiring | None])
    configure_logging(settings.log_format)
    _switch_threads_seldom()
    if wiring and wiring.slot >= (settings.workers or 0):
        obey(DeviceHolder(settings, wiring))
    else:
        obey(Worker(settings, wiring))


if __name__ == "__main__":
    main()
