"""The files in savedmodels/, and the configurations shown in the docs."""

import fnmatch
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import requests
import yaml
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, wrappers_pb2
from tensorflow_serving.config import model_server_config_pb2

from tfmodels.exports.versions import promote
from tfmodels.serving import Client
from tfmodels.serving.rest_json import MAX_REQUEST_TEXTS
from tfmodels.serving.tf_serving import IMAGE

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
  field { name: "enable_large_batch_splitting" number: 8 type_name: ".google.protobuf.BoolValue" }
  field { name: "max_execution_batch_size" number: 9 type_name: ".google.protobuf.Int64Value" }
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


def test_production_takes_as_many_texts_as_the_development_server():
    batching = parse_unshipped("BatchingParameters", "batching.config")
    assert batching.max_batch_size.value == MAX_REQUEST_TEXTS
    assert batching.enable_large_batch_splitting.value
    assert batching.max_enqueued_batches.value * batching.max_execution_batch_size.value >= MAX_REQUEST_TEXTS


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


@pytest.mark.parametrize(
    ("path", "copied"),
    [("a/3", True), ("held-out/3", True), ("a/held-4", False), ("a/.versions.json", False), ("a/.unfinished-x", False)],
)
def test_only_published_versions_are_copied_into_the_image(path, copied):
    patterns = (FILES / ".dockerignore").read_text().partition("!production\n")[2].splitlines()
    assert any(fnmatch.fnmatch(f"production/{path}", pattern) for pattern in patterns) != copied


def test_the_pipeline_image_starts_a_worker_of_the_pinned_beam():
    dockerfile = (ROOT / "pipelines/Dockerfile").read_text()
    (python,) = set(re.findall(r"^FROM python:([\d.]+)", dockerfile, re.MULTILINE))
    (beam,) = re.findall(r"^apache-beam==(\S+)", (ROOT / "tools/pins/tfx.txt").read_text(), re.MULTILINE)
    assert f"COPY --from=apache/beam_python{python}_sdk:{beam} /opt/apache/beam /opt/apache/beam" in dockerfile
    assert dockerfile.endswith('ENTRYPOINT ["/opt/apache/beam/boot"]\n')


def test_compose_publishes_on_loopback_and_mounts_read_only():
    service = yaml.safe_load((FILES / "compose.yaml").read_text())["services"]["serving"]
    assert [(port[:10], port[-5:]) for port in service["ports"]] == [("127.0.0.1:", ":8500"), ("127.0.0.1:", ":8501")]
    assert service["volumes"] == ["./production:/models:ro", ".:/config:ro"]


def test_the_dockerfile_follows_the_pin_and_the_workflow_tests_it():
    assert re.findall(r"^FROM (.*)", (FILES / "Dockerfile").read_text(), re.MULTILINE) == [IMAGE]
    assert set(re.findall(r"tensorflow/serving:[\d.]*\d", (ROOT / "docs/serving.md").read_text())) == {IMAGE}
    *_, fetch, step = yaml.safe_load((ROOT / ".github/workflows/serving.yml").read_text())["jobs"]["contract"]["steps"]
    for tag, wanted in (("pinned", IMAGE), ("9.9.9", "tensorflow/serving:9.9.9")):
        script = f'docker() {{ echo "$@"; }}; TAG={tag}\n{fetch["run"]}'
        calls = subprocess.check_output(["bash", "-ec", script], cwd=ROOT, text=True).splitlines()
        assert calls == [f"pull {wanted}", f"tag {wanted} {IMAGE}"]
    assert step["env"] == {"TFMODELS_TEST_SERVER": "docker"}
    assert all((ROOT / path).is_file() for path in step["run"].split()[1:])


def test_compose_serves_and_reports_metrics(server_choice, request, tmp_path):
    if server_choice != "docker":
        pytest.skip("this builds the image: set TFMODELS_TEST_SERVER=docker")
    folder = tmp_path / "tfmodels-compose-test"
    promote(request.getfixturevalue("written")(), folder / "production/mine")
    for file in filter(Path.is_file, FILES.iterdir()):
        shutil.copy(file, folder)

    def compose(*words):
        environment = {**os.environ, "REST_PORT": "0", "GRPC_PORT": "0"}
        return subprocess.check_output(["docker", "compose", *words], cwd=folder, env=environment, text=True).strip()

    try:
        compose("up", "--build", "--wait")  # for the health check
        server = f"http://{compose('port', 'serving', '8501')}"
        with Client(f"{server}/v1/models/mine", batch_size=300) as client:
            assert client.run(["refund"] * 300)["label"].tolist() == ["billing"] * 300
        assert "mine" in requests.get(f"{server}/monitoring/prometheus/metrics", timeout=30).text
    finally:
        compose("down", "--rmi", "local")
