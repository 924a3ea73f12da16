# Two replicas on PostgreSQL behind nginx. See docs/deployment.md.
name: ringway

x-replica: &replica
  build: ..
  restart: unless-stopped
  environment:
    RINGWAY_ADMIN_TOKEN: ${RINGWAY_ADMIN_TOKEN:?choose a token, for example with openssl rand -hex 32}
    # Passed on only if set, because the server refuses an empty token.
    RINGWAY_READ_TOKEN:
    RINGWAY_DATABASE_URL: postgres://ringway@postgres/ringway
    # Kept out of the URL, where it would need escaping.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?choose a password, for example with openssl rand -hex 32}
  depends_on:
    postgres:
      condition: service_healthy
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 15s

services:
  ringway-1: *replica
  ringway-2: *replica

  postgres:
    image: docker.io/library/postgres:15-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: ringway
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the temporary server that sets up the database answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=ringway]
      interval: 2s
      retries: 30

  proxy:
    image: docker.io/library/nginx:1.28-alpine
    restart: unless-stopped
    ports:
      - ${RINGWAY_PUBLISH:-127.0.0.1:7464}:7464
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
    depends_on:
      # nginx resolves the replicas once, so it must restart when Compose replaces one.
      ringway-1: &upstream
        condition: service_healthy
        restart: true
      ringway-2: *upstream

volumes:
  postgres:
