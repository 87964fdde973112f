# From the repository's root: docker build --file deploy/Dockerfile --tag pbv-worker:0.1.0 .

FROM python:3.11.14-slim-bookworm AS base
# The processor that kernels are compiled for, such as x86-64-v3. Empty means the one they run on.
ARG KERNEL_CPU=""
ENV KERNEL_CPU=$KERNEL_CPU \
    KERNEL_CACHE=/var/cache/pbv \
    PATH=/opt/pbv/bin:$PATH

FROM base AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY deploy/requirements.txt ./
RUN python -m venv --without-pip /opt/pbv \
    && pip --python /opt/pbv/bin/python install --no-deps --only-binary :all: --requirement requirements.txt \
    && cd /opt/pbv/lib/python3*/site-packages \
    && rm -r pyarrow/include \
    && find numba numpy pyarrow -type d -name tests -prune -exec rm -r {} +
COPY pyproject.toml README.md ./
COPY miner miner
COPY schemas schemas
COPY worker worker
RUN pip --python /opt/pbv/bin/python install --no-deps . \
    && pip --python /opt/pbv/bin/python check
COPY deploy/with-kernels deploy/healthcheck.py /opt/pbv/bin/
# `pbv` itself sets up the cache, since `docker exec` and `kubectl exec` skip the entry point.
RUN printf '%s\n' '#!/bin/sh' 'exec with-kernels python -P -m worker "$@"' > /opt/pbv/bin/pbv \
    && chmod 755 /opt/pbv/bin/pbv /opt/pbv/bin/with-kernels
# numba misses a change to a step that a kernel inlines from another file, so each build names its own cache.
# -P imports the installed code rather than /src: the cache is keyed on the source's path.
RUN find requirements.txt miner schemas worker -type f | sort | xargs sha256sum | sha256sum | cut -c -16 > /opt/pbv/build-id \
    && mkdir /opt/pbv/kernels \
    && KERNEL_CACHE=/opt/pbv/kernels with-kernels python -P -m worker.warm_up \
    && chmod -R a+rX /opt/pbv/kernels

FROM base
COPY --from=build /opt/pbv /opt/pbv
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin pbv \
    && install --directory --owner 10001 --group 0 --mode 775 /var/cache/pbv
USER 10001
VOLUME /var/cache/pbv
ENV PBV_METRICS_ADDRESS=0.0.0.0:9464 PYTHONUNBUFFERED=1
EXPOSE 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=10m CMD ["python", "/opt/pbv/bin/healthcheck.py"]
ENTRYPOINT ["pbv"]
CMD ["run"]
