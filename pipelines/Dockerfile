# The image in which Vertex AI runs each step of the spec that kubeflow.py compiles. From the checkout:
#   docker build --platform linux/amd64 -f pipelines/Dockerfile -t REGION-docker.pkg.dev/PROJECT/REPOSITORY/tfmodels .
# TFX 1.21 needs glibc 2.39, which Debian 13 has. Only the build needs the compiler, for pyfarmhash.
FROM python:3.13-trixie AS build

WORKDIR /source
COPY tools/pins/tfx.txt ./
RUN pip install uv && uv venv /opt/tfmodels && uv pip install --python /opt/tfmodels --no-deps --requirement tfx.txt
COPY pyproject.toml setup.py README.md ./
COPY tfmodels/ tfmodels/
RUN uv pip install --python /opt/tfmodels --no-deps .

FROM python:3.13-slim-trixie

COPY --from=build /opt/tfmodels /opt/tfmodels
# The spec starts each step with `python -m tfx...`.
ENV PATH=/opt/tfmodels/bin:$PATH
