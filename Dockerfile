FROM python:3.11-slim AS build
RUN python -m venv /opt/storytrace
WORKDIR /source
COPY . .
RUN /opt/storytrace/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
# nano is for editing the settings, which live in the data volume.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends nano \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home storytrace \
    && install --directory --owner storytrace --group storytrace --mode 700 /data /cache
COPY --from=build /opt/storytrace /opt/storytrace
ENV PATH=/opt/storytrace/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    STORYTRACE_HOME=/data \
    STORYTRACE_HOST=0.0.0.0 \
    XDG_CACHE_HOME=/cache \
    PORT=8000
USER 10001
# storytrace.toml is read from here, if there is one.
WORKDIR /data
VOLUME ["/data", "/cache"]
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import http.client, os, sys; web = http.client.HTTPConnection('127.0.0.1', int(os.environ['PORT']), timeout=5); web.request('GET', '/readyz'); sys.exit(web.getresponse().status != 200)"]
CMD ["storytrace", "serve"]
