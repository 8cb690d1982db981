"""The server's TLS credentials, read again for each new connection so that they can rotate."""

import ssl
from pathlib import Path

import grpc

from limner.server.errors import StartError
from limner.server.logs import log
from limner.server.settings import Settings


def server_context(settings: Settings) -> ssl.SSLContext | None:
    """From the files as they are now. None if TLS is off."""
    cert, key, client_ca = settings.tls_cert, settings.tls_key, settings.tls_client_ca
    if not (cert or key or client_ca):
        return None
    if not (cert and key):
        raise StartError("TLS needs both --tls-cert and --tls-key")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(cert, key, password="")
        if client_ca:
            context.load_verify_locations(client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
    except OSError as error:
        raise StartError(
            f"cannot use the TLS files {', '.join(filter(None, (cert, key, client_ca)))}: "
            f"{error.strerror}; give PEM files, with the key that matches the certificate"
        ) from None
    return context


def server_credentials(settings: Settings) -> grpc.ServerCredentials | None:
    if not server_context(settings):
        return None

    def read() -> grpc.ServerCertificateConfiguration:
        files = settings.tls_key, settings.tls_cert, settings.tls_client_ca
        key, cert, client_ca = (Path(file).read_bytes() if file else b"" for file in files)
        return grpc.ssl_server_certificate_configuration([(key, cert)], client_ca or None)

    def read_again() -> grpc.ServerCertificateConfiguration | None:
        try:
            server_context(settings)  # gRPC itself gives no reasons
            return read()
        except (StartError, OSError) as error:
            log.warning("Keeping the previous certificate", extra={"cause": str(error)})
            return None

    return grpc.dynamic_ssl_server_credentials(read(), read_again, bool(settings.tls_client_ca))  # type: ignore[arg-type]
