"""A container's health check: exits with status 0 if the server beside it is ready."""

import http.client
import os
import sys


def main() -> None:
    host, port = os.getenv("LIMNER_HOST", "127.0.0.1"), os.getenv("LIMNER_METRICS_PORT", "9464")
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    connection = http.client.HTTPConnection(host, int(port), timeout=2)
    try:
        connection.request("GET", "/readyz")
        reply = connection.getresponse()
    except OSError as error:
        sys.exit(f"not ready: {error}")
    if reply.status != http.client.OK:
        sys.exit("not ready")


if __name__ == "__main__":
    main()
