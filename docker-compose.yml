# See docs/deploying.md. Settings go in a file named .env beside this one.
name: graphkiln

x-graphkiln: &graphkiln
  build: &build
    context: .
    dockerfile: docker/Dockerfile
  init: true
  env_file:
    # The generated password is for the database below. With another URL, this names no file.
    - path: docker/database.env${GRAPHKILN_DATABASE_URL:+.unused}
      required: false
    - path: .env
      required: false
  # These take precedence over the files, so each is written as a default: ${NAME:-value}.
  environment: &environment
    GRAPHKILN_DATABASE_URL: ${GRAPHKILN_DATABASE_URL:-postgresql://graphkiln@postgres:5432/graphkiln}
    GRAPHKILN_BROKER_URL: ${GRAPHKILN_BROKER_URL:-redis://redis:6379/0}
    GRAPHKILN_STORAGE_URL: ${GRAPHKILN_STORAGE_URL:-/var/lib/graphkiln/storage}

services:
  password:
    <<: *graphkiln
    command: [python, -m, jobstore.first_start, password, /secrets/database/password]
    volumes:
      - database-password:/secrets/database

  postgres:
    image: postgres:15-bookworm
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: graphkiln
      POSTGRES_DB: graphkiln
      POSTGRES_PASSWORD_FILE: /secrets/database/password
    volumes:
      - database:/var/lib/postgresql/data
      - database-password:/secrets/database:ro
    depends_on:
      password: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, graphkiln]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:7-bookworm
    user: redis
    restart: unless-stopped
    # It carries only wake-ups, so there is nothing to keep.
    command: [redis-server, --save, "", --protected-mode, "no"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  first-key:
    <<: *graphkiln
    command: [python, -m, jobstore.first_start, key, /secrets/key/first]
    volumes:
      - database-password:/secrets/database:ro
      - first-key:/secrets/key
    depends_on:
      postgres: {condition: service_healthy}

  api:
    <<: *graphkiln
    command: [graphkiln, api, --host, 0.0.0.0, --port, "8000"]
    restart: unless-stopped
    ports:
      - ${GRAPHKILN_PUBLISH:-127.0.0.1:8000}:8000
    volumes:
      - database-password:/secrets/database:ro
      - first-key:/secrets/key
      - storage:/var/lib/graphkiln
    depends_on:
      first-key: {condition: service_completed_successfully}
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as web; web.urlopen("http://127.0.0.1:8000/readyz")
      interval: 10s
      start_period: 60s

  worker:
    <<: *graphkiln
    build:
      <<: *build
      args:
        EXTRA: cuda12
    command: [graphkiln, worker]
    restart: unless-stopped
    # Time to checkpoint. Keep it above GRAPHKILN_SHUTDOWN_SECONDS.
    stop_grace_period: ${GRAPHKILN_STOP_GRACE:-90s}
    environment:
      <<: *environment
      GRAPHKILN_DEVICES: ${GRAPHKILN_DEVICES:-cuda}
      GRAPHKILN_SCRATCH_DIR: ${GRAPHKILN_SCRATCH_DIR:-/var/lib/graphkiln}
    volumes:
      - database-password:/secrets/database:ro
      - storage:/var/lib/graphkiln
      - kernels:/var/cache/graphkiln
    depends_on:
      api: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -m, worker.health]
      interval: 60s
      start_period: 300s
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

volumes:
  database:
  database-password:
  first-key:
  kernels:
  storage:
