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
# Kernels are compiled here, for any processor of this architecture.
COPY deploy/warm_up.py deploy/
RUN NUMBA_CPU_NAME=generic /opt/graphtide/bin/python deploy/warm_up.py

FROM python:3.11-slim
COPY --from=build /opt/graphtide /opt/graphtide
RUN useradd --uid 10001 --create-home --home-dir /var/lib/graphtide graphtide
ENV PATH=/opt/graphtide/bin:$PATH NUMBA_CPU_NAME=generic
USER 10001:10001
WORKDIR /var/lib/graphtide
EXPOSE 9464
ENTRYPOINT ["graphtide"]
CMD ["--help"]
