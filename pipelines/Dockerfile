# The image in which Vertex AI runs each step of the spec that kubeflow.py compiles, and Dataflow its workers.
# From the checkout:
#   docker build --platform linux/amd64 -f pipelines/Dockerfile -t REGION-docker.pkg.dev/PROJECT/REPOSITORY/tfmodels .
# TFX 1.21 needs glibc 2.39, which Debian 13 has. Only the build needs the compiler, for pyfarmhash.
FROM python:3.13-trixie AS build

WORKDIR /source
COPY tools/pins/tfx.txt ./
# --seed adds pip, with which Beam's workers install what a job brings along.
RUN pip install uv && uv venv --seed /opt/tfmodels
RUN uv pip install --python /opt/tfmodels --no-deps --requirement tfx.txt
COPY pyproject.toml setup.py README.md ./
COPY tfmodels/ tfmodels/
RUN uv pip install --python /opt/tfmodels --no-deps .

FROM python:3.13-slim-trixie

COPY --from=build /opt/tfmodels /opt/tfmodels
ENV PATH=/opt/tfmodels/bin:$PATH

# Beam's workers start from this entry point, whose tag must be the apache-beam of tools/pins/tfx.txt.
# The spec's steps replace it with their own command, `python -m tfx...`.
COPY --from=apache/beam_python3.13_sdk:2.78.0 /opt/apache/beam /opt/apache/beam
# Otherwise each worker makes a virtual environment of its own, which cannot see the packages in /opt/tfmodels.
ENV RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1
ENTRYPOINT ["/opt/apache/beam/boot"]
