"""The floor: a grpcio handler that does nothing, on the threaded or the aio server.

python empty_server.py threads|aio PORT [THREADS]
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import uvloop


def register(server, behaviour, port):
    handlers = {"Classify": grpc.unary_unary_rpc_method_handler(behaviour)}
    server.add_registered_method_handlers("limner.v1.ClassifierService", handlers)
    server.add_insecure_port(f"127.0.0.1:{port}")


def serve_threads(port, threads=4):
    server = grpc.server(ThreadPoolExecutor(threads))
    register(server, lambda request, context: b"", port)
    server.start()
    server.wait_for_termination()


async def serve_aio(port):
    async def nothing(request, context):
        return b""

    server = grpc.aio.server()
    register(server, nothing, port)
    await server.start()
    await server.wait_for_termination()


if __name__ == "__main__":
    numbers = [int(argument) for argument in sys.argv[2:]]
    if sys.argv[1] == "aio":
        uvloop.run(serve_aio(*numbers))
    else:
        serve_threads(*numbers)
