# One image for the service and for workers. docs/operating.md says how to run it.
FROM python:3.11-slim-bookworm

# Workers need git for repositories, and the compiler for `fuse` and for builds.
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ git make openssh-client valgrind \
    && rm -rf /var/lib/apt/lists/*

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
# Not ENV, which would hold the builds of users' repositories to our versions too.
ARG PIP_CONSTRAINT=/opt/constraints.txt
COPY constraints.txt /opt/
# PyPI's torch brings gigabytes of CUDA. For GPU workers, build with TORCH_INDEX=https://pypi.org/simple.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --index-url "$TORCH_INDEX" --extra-index-url https://pypi.org/simple torch
RUN --mount=type=bind,target=/source,rw pip install '/source[pyg]'

RUN useradd --create-home --uid 10001 speedgate \
    && install -d -o speedgate /var/lib/speedgate /var/lib/speedgate-lock
USER 10001
WORKDIR /var/lib/speedgate
ENV SPEEDGATE_HOME=/var/lib/speedgate SPEEDGATE_LOCK=/var/lib/speedgate-lock/lock
VOLUME /var/lib/speedgate

EXPOSE 8000
CMD ["speedgate", "serve", "--host", "0.0.0.0"]
