# limner, Prometheus and Grafana, published on loopback only:
#   docker compose -f deploy/compose.yaml up --build
# To serve your own models: MODELS=/path/to/folder LIMNER_MODELS=/models docker compose ...
# To keep declined pictures: LIMNER_KEEP_DECLINED=/declined docker compose ...
name: limner

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  limner:
    <<: *confined
    image: limner:0.2.0
    build: {context: .., dockerfile: deploy/Dockerfile}
    read_only: true
    stop_grace_period: 30s
    environment:
      LIMNER_MODELS: ${LIMNER_MODELS:-}
      LIMNER_KEEP_DECLINED: ${LIMNER_KEEP_DECLINED:-}
    volumes: ["${MODELS:-../service/limner/models}:/models:ro", "declined:/declined"]
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8000:8000", "127.0.0.1:9464:9464"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    read_only: true
    volumes:
      - ./monitoring/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    environment:
      # Anyone on this machine may look. There is no account, so there is no password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/limner/dashboard.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    volumes:
      - ./monitoring/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/limner.yaml:ro
      - ./monitoring/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/limner.yaml:ro
      - ./monitoring/dashboard.json:/etc/limner/dashboard.json:ro
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]

volumes:
  declined:
  prometheus:
