import json
import re
import time
from pathlib import Path
from urllib.parse import urlencode

import yaml

from limner import Client
from tests.support.environment import ROOT, program, run
from tests.support.servers import Server, background, eventually, free_port, http_get, load

MONITORING = ROOT / "deploy/monitoring"


def test_each_alert_fires_stays_quiet_and_is_documented():
    cases = Path(__file__).with_name("alerts_test.yaml")
    for alert in re.findall(r"alert: (\w+)", (MONITORING / "alerts.yaml").read_text()):
        assert alert in cases.read_text()
        assert alert in (ROOT / "docs/deploying.md").read_text()
    run(program("promtool"), "test", "rules", cases)


def test_prometheus_counts_the_calls_and_every_dashboard_query_has_data(tmp_path, images):
    prometheus, address = program("prometheus"), f"127.0.0.1:{free_port()}"

    def values(query):
        status, body = http_get(f"http://{address}/api/v1/query?{urlencode({'query': query})}")
        results = json.loads(body)["data"]["result"] if status == 200 else []
        return [float(result["value"][1]) for result in results if result["value"][1] != "NaN"]

    def call():
        with Client(server.target) as client:  # a new connection, so both workers get some
            client.classify_batch(images[:10])
        time.sleep(0.02)

    with Server(
        "--workers=2", "--keep-declined", tmp_path / "declined", "--min-confidence=0.99"
    ) as server:
        config = yaml.safe_load((MONITORING / "prometheus.yaml").read_text())
        config["global"]["scrape_interval"] = "500ms"
        config["rule_files"] = [str(MONITORING / name) for name in config["rule_files"]]
        config["scrape_configs"][0]["static_configs"] = [{"targets": [server.metrics_address]}]
        (tmp_path / "prometheus.yaml").write_text(yaml.dump(config))
        with background(
            prometheus,
            "--config.file=prometheus.yaml",
            f"--web.listen-address={address}",
            "--storage.tsdb.path=data",
            cwd=tmp_path,
        ):
            with load(call, threads=2) as results:
                for panel in json.loads((MONITORING / "dashboard.json").read_text())["panels"]:
                    for target in panel["targets"]:
                        query = (
                            target["expr"].replace("$model", ".*").replace("$__rate_interval", "1m")
                        )
                        print(query)  # shown if it never has data
                        eventually(lambda query=query: values(query))
            assert set(results) == {"ok"}
            eventually(lambda: values("sum(limner_requests_total)") == [results["ok"]])
            assert values("sum(limner_predictions_total)") == [10 * results["ok"]]
