# From the root of the checkout: docker build -f deploy/Dockerfile -t graphtide:0.1.1 .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY deploy/hatch_build.py deploy/
COPY api api
COPY cli cli
COPY connectors connectors
COPY core core
COPY stream stream
RUN python -m venv /opt/graphtide && /opt/graphtide/bin/pip install --no-cache-dir .

FROM python:3.11-slim
COPY --from=build /opt/graphtide /opt/graphtide
RUN useradd --uid 10001 --create-home --home-dir /var/lib/graphtide graphtide
# Kernels are compiled for the processor at hand on the first run, and kept beside the state.
ENV PATH=/opt/graphtide/bin:$PATH NUMBA_CACHE_DIR=/var/lib/graphtide/compiled
USER 10001:10001
WORKDIR /var/lib/graphtide
EXPOSE 9464
ENTRYPOINT ["graphtide"]
CMD ["--help"]
