# PostgreSQL in place of SQLite: docker compose -f compose.yaml -f compose.postgres.yaml up -d
# The password becomes part of a URL, so keep it to letters and digits: openssl rand -hex 24
services:
  cronbeat:
    environment:
      CRONBEAT_DATABASE_URL: postgresql://cronbeat:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/cronbeat
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: cronbeat
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the image's first start runs a temporary server on its socket alone.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, cronbeat]
      interval: 5s
      retries: 12

volumes:
  postgres:
