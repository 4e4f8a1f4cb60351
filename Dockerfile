# fedctl's image, for scheduled maintenance, monitoring and GitOps. Where Docker Hub is out of reach, name a mirror
# with --build-arg BASE=... and a package index with --build-arg PIP_INDEX_URL=...
ARG BASE=docker.io/library/python:3.13-slim

FROM ${BASE} AS build
ARG PIP_INDEX_URL
WORKDIR /source
COPY . .
# The libraries get the versions that the tests ran with.
RUN python3 -m venv /opt/fedctl \
    && /opt/fedctl/bin/pip install --no-cache-dir --constraint requirements-dev.txt '.[s3]'

FROM ${BASE}
COPY --from=build /opt/fedctl /opt/fedctl
# /tmp is all that fedctl writes to, so the root file system can be read-only.
ENV PATH=/opt/fedctl/bin:/usr/local/bin:/usr/bin:/bin HOME=/tmp PYTHONUNBUFFERED=1
USER 65532:65532
ENTRYPOINT ["fedctl"]
