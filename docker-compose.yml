# REDIS_PASSWORD=$(openssl rand -hex 24) MENDLOOP_SERVER_TOKEN=$(openssl rand -hex 24) \
#     docker compose up --scale worker=4

x-mendloop: &mendloop
  build: .
  restart: unless-stopped
  depends_on:
    redis: {condition: service_healthy}
  volumes:
    - ${MENDLOOP_JOBS:-./config/jobs.toml}:/etc/mendloop.toml:ro

x-environment: &environment
  MENDLOOP_REDIS_URL: redis://:${REDIS_PASSWORD:?set a password of letters and digits}@redis:6379/0
  MENDLOOP_CONFIG: /etc/mendloop.toml

services:
  redis:
    # It has no published port: whoever can write to Redis can run commands on the workers.
    image: redis:8
    restart: unless-stopped
    command: [redis-server, /etc/redis.conf, --bind, 0.0.0.0, --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes:
      - ./config/redis.conf:/etc/redis.conf:ro
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]
      interval: 5s

  worker:
    <<: *mendloop
    command: [mendloop, worker]
    environment:
      <<: *environment
      ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
      MENDLOOP_NOTIFY_URL: ${MENDLOOP_NOTIFY_URL:-}
    stop_grace_period: 5m
    healthcheck:
      test: [CMD-SHELL, 'mendloop doctor | grep "^ok .*workers.*$$(hostname)"']
      interval: 30s

  server:
    <<: *mendloop
    command: [mendloop, serve, --host, 0.0.0.0, --port, "8377"]
    environment:
      <<: *environment
      MENDLOOP_SERVER_TOKEN: ${MENDLOOP_SERVER_TOKEN:?set a token}
    ports: ["127.0.0.1:8377:8377"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8377/healthz')"]
      interval: 10s

volumes:
  redis:
