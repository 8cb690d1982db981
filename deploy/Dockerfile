# limner on a CPU. From the repository's root:
#   docker build -f deploy/Dockerfile -t limner:0.2.0 .
# BASE is any image with Python 3.11 or newer and its venv module.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/limner
COPY deploy/cpu.lock /src/
# Behind a proxy that inspects TLS, add: --secret id=ca,src=/etc/ssl/certs/ca-certificates.crt
RUN --mount=type=secret,id=ca [ ! -f /run/secrets/ca ] || export PIP_CERT=/run/secrets/ca; \
    /opt/limner/bin/pip install --no-cache-dir --no-deps -r /src/cpu.lock
COPY . /src
RUN --mount=type=secret,id=ca [ ! -f /run/secrets/ca ] || export PIP_CERT=/run/secrets/ca; \
    /opt/limner/bin/pip install --no-cache-dir --no-deps /src \
    && /opt/limner/bin/pip uninstall --yes pip setuptools

FROM ${BASE}
COPY --from=build /opt/limner /opt/limner
# A volume that is mounted here takes this owner, and so can serve for --keep-declined.
RUN install -d -o 10001 -g 10001 -m 700 /declined
ENV PATH=/opt/limner/bin:$PATH LIMNER_HOST=0.0.0.0 LIMNER_HTTP_PORT=8000
USER 10001:10001
EXPOSE 50051 8000 9464
# The metrics port has no TLS, so this check holds under any settings.
HEALTHCHECK --interval=10s --timeout=3s --start-period=10s \
    CMD ["python3", "-m", "limner.server.probe"]
ENTRYPOINT ["limner"]
CMD ["serve"]
