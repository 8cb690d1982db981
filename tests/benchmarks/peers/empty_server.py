"""The floor: grpcio handlers that do nothing. python empty_server.py PORT"""

import sys
from concurrent.futures import ThreadPoolExecutor

import grpc

HANDLERS = {
    "Classify": grpc.unary_unary_rpc_method_handler(lambda request, context: b""),
    "ClassifyStream": grpc.stream_stream_rpc_method_handler(
        lambda requests, context: (b"" for _ in requests)
    ),
}

if __name__ == "__main__":
    server = grpc.server(ThreadPoolExecutor(4))
    server.add_registered_method_handlers("limner.v1.ClassifierService", HANDLERS)
    server.add_insecure_port(f"127.0.0.1:{sys.argv[1]}")
    server.start()
    server.wait_for_termination()
