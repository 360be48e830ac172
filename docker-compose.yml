# PostgreSQL, the service and one worker. docs/operating.md has the first steps.
name: speedgate

x-password: &password ${POSTGRES_PASSWORD:?put a secret of your own in .env as POSTGRES_PASSWORD}

x-settings: &settings
  SPEEDGATE_DATABASE_URL: postgresql://speedgate@database/speedgate
  PGPASSWORD: *password
  SPEEDGATE_REQUIRE_AUTH: "1"
  SPEEDGATE_LOG_FORMAT: json
  SPEEDGATE_PUBLIC_URL: ${SPEEDGATE_PUBLIC_URL:-}
  SPEEDGATE_WEBHOOK_URL: ${SPEEDGATE_WEBHOOK_URL:-}
  FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-127.0.0.1}

x-speedgate: &speedgate
  build: .
  environment: *settings
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    database:
      condition: service_healthy

services:
  database:
    image: postgres:15-bookworm
    environment:
      POSTGRES_USER: speedgate
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    restart: unless-stopped
    healthcheck:
      # Over TCP: while it initialises, a passing server answers on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, speedgate]
      interval: 5s
      retries: 12

  service:
    <<: *speedgate
    command: [speedgate, serve, --no-worker, --host, 0.0.0.0, --port, "8000"]
    ports:
      - ${SPEEDGATE_LISTEN:-127.0.0.1:8000}:8000
    volumes:
      - service:/var/lib/speedgate
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/healthz", timeout=5)
      interval: 30s
      start_period: 60s

  worker:
    <<: *speedgate
    command: [speedgate, worker, --pool, default]
    # A new container would have a new name, and so not resume the old one's run.
    hostname: worker
    volumes:
      - worker:/var/lib/speedgate
      - lock:/var/lib/speedgate-lock
    healthcheck:
      test: [CMD-SHELL, 'find "$$SPEEDGATE_HOME/workers/heartbeat" -mmin -1 | grep -q .']
      interval: 30s
      start_period: 60s

volumes:
  database:
  service:
  worker:
  lock:
    # The same in every stack on this machine, so that only one thing measures on it.
    name: speedgate-lock
