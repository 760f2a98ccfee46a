# From the repository's root: docker build -f deploy/Dockerfile -t cronbeat .
FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY bot bot
COPY scheduler scheduler
COPY storage storage
RUN python -m venv /opt/cronbeat && /opt/cronbeat/bin/pip install --no-cache-dir -c constraints.txt ".[postgres]"

FROM python:3.11-slim
# The Debian packages that your skills run.
ARG PACKAGES="ffmpeg"
RUN apt-get update && apt-get install -y --no-install-recommends tini tzdata $PACKAGES && rm -rf /var/lib/apt/lists/*
RUN useradd --create-home --uid 1000 cronbeat && install -d -m 700 -o cronbeat -g cronbeat /data
COPY --from=build /opt/cronbeat /opt/cronbeat
ENV PATH=/opt/cronbeat/bin:$PATH CRONBEAT_HOME=/data CRONBEAT_HOST=0.0.0.0 CRONBEAT_PORT=8750
USER cronbeat
WORKDIR /data
VOLUME /data
EXPOSE 8750
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import os, http.client as h; c = h.HTTPConnection('127.0.0.1', int(os.environ['CRONBEAT_PORT']), 5); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["tini", "--"]
CMD ["sh", "-c", "cronbeat init --yes && exec cronbeat serve"]
