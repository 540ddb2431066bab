# Storytrace with PostgreSQL and Qdrant. The steps are under "Docker" in docs/install-cloud.md.
name: storytrace

x-bot: &bot
  build: .
  restart: unless-stopped
  init: true
  stop_grace_period: 30s  # running jobs get 20 seconds to finish
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env
      required: false
  environment:
    DATABASE_URL: postgresql://storytrace:${POSTGRES_PASSWORD:?Set it in .env, to letters and digits}@postgres/storytrace
    QDRANT_URL: http://qdrant:6333
    QDRANT_API_KEY: ${QDRANT_API_KEY:?Set it in .env}
  volumes:
    - data:/data
    - models:/cache
  depends_on:
    postgres: {condition: service_healthy}
    qdrant: {condition: service_started}

services:
  web:
    <<: *bot
    command: [storytrace, serve, --no-jobs]
    ports:
      - 127.0.0.1:8000:8000  # for a proxy with TLS on this machine

  worker:
    <<: *bot
    command: [storytrace, worker]
    healthcheck:
      disable: true  # it has no port; the web service's /readyz counts the living workers

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: storytrace
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env, to letters and digits}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, storytrace]
      interval: 5s
      retries: 12

  qdrant:
    image: qdrant/qdrant:v1.21.0
    restart: unless-stopped
    environment:
      QDRANT__SERVICE__API_KEY: ${QDRANT_API_KEY:?Set it in .env}
      QDRANT__TELEMETRY_DISABLED: "true"
    volumes:
      - qdrant:/qdrant/storage

volumes:
  data:
  models:
  postgres:
  qdrant:
