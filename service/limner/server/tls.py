"""The server's TLS credentials, read again for each new connection so that they can rotate."""

import ssl
from pathlib import Path

import grpc

from limner.server.errors import StartError
from limner.server.logs import log
from limner.server.settings import Settings


def server_credentials(settings: Settings) -> grpc.ServerCredentials | None:
    cert, key, client_ca = settings.tls_cert, settings.tls_key, settings.tls_client_ca
    if not (cert or key or client_ca):
        return None
    if not (cert and key):
        raise StartError("TLS needs both --tls-cert and --tls-key")

    def read() -> grpc.ServerCertificateConfiguration:
        try:
            checker = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)  # gRPC itself gives no reasons
            checker.load_cert_chain(cert, key, password="")
            if client_ca:
                checker.load_verify_locations(client_ca)
            return grpc.ssl_server_certificate_configuration(
                [(Path(key).read_bytes(), Path(cert).read_bytes())],
                Path(client_ca).read_bytes() if client_ca else None,
            )
        except OSError as error:
            raise StartError(
                f"cannot use the TLS files {', '.join(filter(None, (cert, key, client_ca)))}: "
                f"{error.strerror}; give PEM files, with the key that matches the certificate"
            ) from None

    def read_again() -> grpc.ServerCertificateConfiguration | None:
        try:
            return read()
        except StartError as error:
            log.warning("Keeping the previous certificate", extra={"cause": str(error)})
            return None

    return grpc.dynamic_ssl_server_credentials(read(), read_again, bool(client_ca))  # type: ignore[arg-type]
