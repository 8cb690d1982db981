"""What an operator can set. Each field is a flag of `limner serve`."""

from dataclasses import dataclass

from limner.limits import MAX_IMAGES


@dataclass(frozen=True)
class Settings:
    models: tuple[str, ...] = ()
    default_model: str | None = None
    host: str = "127.0.0.1"
    port: int = 50051
    http_port: int | None = None
    metrics_port: int = 9464
    workers: int | None = None
    pin_cpus: bool = True
    provider: str = "cpu"
    devices: int = 1
    min_confidence: float | None = None
    max_strangeness: float | None = None
    prototype_pictures: bool = False
    keep_declined: str | None = None
    keep_mib: int = 1024
    max_queued_images: int = 2 * MAX_IMAGES
    max_queued_mib: int = 128
    reload_interval: float = 0.5
    drain_delay: float = 0.5
    grace_period: float = 20.0
    max_connection_age: float = 300.0
    tls_cert: str | None = None
    tls_key: str | None = None
    tls_client_ca: str | None = None
    log_format: str | None = None

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"
