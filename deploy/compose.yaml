# In this folder: mkdir -m 700 home && OWNER=$(id -u):$(id -g) docker compose up -d
# Skills go in home/cronbeat.toml and settings in home/.env. See docs/deploy.md.
name: cronbeat

services:
  cronbeat:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    user: ${OWNER:-1000:1000}
    ports:
      - 127.0.0.1:8750:8750
    volumes:
      - type: bind
        source: ./home
        target: /data
        bind:
          create_host_path: false # Docker would make it root's, and the service could not write there
    # CRONBEAT_DRAIN, and then time to stop the steps. Docker's own 10 s would cut that short.
    stop_grace_period: 90s
