"""The files in savedmodels/, and the configurations shown in the docs."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import requests
import yaml
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, wrappers_pb2
from tensorflow_serving.config import model_server_config_pb2

from tfmodels.exports.versions import add_version
from tfmodels.serving import Client
from tfmodels.serving.image import IMAGE

ROOT = Path(__file__).parents[2]
FILES = ROOT / "savedmodels"

# tensorflow-serving-api ships no classes for these messages. Their fields are declared here as in TF Serving's
# session_bundle_config.proto and monitoring_config.proto.
UNSHIPPED = """
name: "unshipped.proto" syntax: "proto3" dependency: "google/protobuf/wrappers.proto"
message_type {
  name: "BatchingParameters"
  field { name: "max_batch_size" number: 1 type_name: ".google.protobuf.Int64Value" }
  field { name: "batch_timeout_micros" number: 2 type_name: ".google.protobuf.Int64Value" }
  field { name: "max_enqueued_batches" number: 3 type_name: ".google.protobuf.Int64Value" }
  field { name: "num_batch_threads" number: 4 type_name: ".google.protobuf.Int64Value" }
}
message_type {
  name: "PrometheusConfig"
  field { name: "enable" number: 1 type: TYPE_BOOL }
  field { name: "path" number: 2 type: TYPE_STRING }
}
message_type { name: "MonitoringConfig" field { name: "prometheus_config" number: 1 type_name: ".PrometheusConfig" } }
"""


def parse_unshipped(message, file):
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(wrappers_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(text_format.Parse(UNSHIPPED, descriptor_pb2.FileDescriptorProto()))
    empty = message_factory.GetMessageClass(pool.FindMessageTypeByName(message))()
    return text_format.Parse((FILES / file).read_text(), empty)


def test_model_configs_parse_and_label_only_loaded_versions():
    shown = re.findall(r"```protobuf\n(.*?)```", (ROOT / "docs/serving.md").read_text(), re.DOTALL)
    assert shown
    for text in shown:
        (model,) = text_format.Parse(text, model_server_config_pb2.ModelServerConfig()).model_config_list.config
        assert (model.base_path, model.model_platform) == (f"/models/{model.name}", "tensorflow")
        assert set(model.version_labels.values()) <= set(model.model_version_policy.specific.versions)


def test_the_servers_batches_hold_the_clients():
    batching = parse_unshipped("BatchingParameters", "batching.config")
    assert batching.max_batch_size.value >= inspect.signature(Client).parameters["batch_size"].default


def test_monitoring_is_at_the_documented_path():
    prometheus = parse_unshipped("MonitoringConfig", "monitoring.config").prometheus_config
    assert prometheus.enable
    assert prometheus.path in (ROOT / "docs/serving.md").read_text()


def test_the_image_holds_the_scripts_that_start_and_check_it():
    dockerfile, service = (FILES / "Dockerfile").read_text(), (FILES / "compose.yaml").read_text()
    patterns = re.search(r"^COPY (.*) /config/$", dockerfile, re.MULTILINE)[1].split()
    assert {f"!{pattern}" for pattern in patterns} <= set((FILES / ".dockerignore").read_text().split())
    copied = {path.name for pattern in patterns for path in FILES.glob(pattern)}
    assert set(re.findall(r'"/config/([^"]+)"', dockerfile + service)) == {"start.sh", "check_health.sh"} <= copied


def test_compose_publishes_on_loopback_and_mounts_read_only():
    service = yaml.safe_load((FILES / "compose.yaml").read_text())["services"]["serving"]
    assert [(port[:10], port[-5:]) for port in service["ports"]] == [("127.0.0.1:", ":8500"), ("127.0.0.1:", ":8501")]
    assert service["volumes"] == ["./production:/models:ro", ".:/config:ro"]


def test_the_dockerfile_follows_the_pin_and_the_workflow_tests_it():
    assert re.findall(r"^FROM (.*)", (FILES / "Dockerfile").read_text(), re.MULTILINE) == [IMAGE]
    assert set(re.findall(r"tensorflow/serving:[\d.]*\d", (ROOT / "docs/serving.md").read_text())) == {IMAGE}
    *_, fetch, step = yaml.safe_load((ROOT / ".github/workflows/serving.yml").read_text())["jobs"]["contract"]["steps"]
    for tag, wanted in (("pinned", IMAGE), ("9.9.9", "tensorflow/serving:9.9.9")):
        script = f'docker() {{ echo "$@"; }}; python() {{ "{sys.executable}" "$@"; }}; TAG={tag}\n{fetch["run"]}'
        calls = subprocess.check_output(["bash", "-ec", script], cwd=ROOT, text=True).splitlines()
        assert calls == [f"pull {wanted}", f"tag {wanted} {IMAGE}"]
    assert step["env"] == {"TFMODELS_TEST_SERVER": "docker"}
    assert all((ROOT / path).is_file() for path in step["run"].split()[1:])


def test_compose_serves_and_reports_metrics(server_choice, request, tmp_path):
    if server_choice != "docker":
        pytest.skip("this builds the image: set TFMODELS_TEST_SERVER=docker")
    folder = tmp_path / "tfmodels-compose-test"
    add_version(request.getfixturevalue("written")(), folder / "production/mine", "classifier", lambda _: None)
    for file in filter(Path.is_file, FILES.iterdir()):
        shutil.copy(file, folder)

    def compose(*words):
        environment = {**os.environ, "REST_PORT": "0", "GRPC_PORT": "0"}
        return subprocess.check_output(["docker", "compose", *words], cwd=folder, env=environment, text=True).strip()

    try:
        compose("up", "--build", "--wait")  # for the health check
        server = f"http://{compose('port', 'serving', '8501')}"
        with Client(f"{server}/v1/models/mine") as client:
            assert client.run(["refund"] * 300)["label"].tolist() == ["billing"] * 300
        assert "mine" in requests.get(f"{server}/monitoring/prometheus/metrics", timeout=30).text
    finally:
        compose("down", "--rmi", "local")
