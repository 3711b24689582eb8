# Bitsift on PostgreSQL and Redis, behind Caddy. docs/guides/deployment.md says how to write .env.
name: bitsift

services:
  bitsift:
    build: .
    init: true
    restart: unless-stopped
    env_file: .env
    environment:
      DATABASE_URL: postgres://bitsift:${POSTGRES_PASSWORD:?set it in .env}@postgres/bitsift
      REDIS_URL: redis://redis:6379
      BITSIFT_PUBLIC_URL: https://${DOMAIN:?set it in .env}
      # Caddy's address changes from start to start. This is safe only while no port is published.
      BITSIFT_TRUSTED_PROXY: "*"
    volumes:
      - data:/data
    networks: [front, back]
    depends_on:
      postgres:
        condition: service_healthy
      redis:
        condition: service_started

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: bitsift
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [back]
    healthcheck:
      # Over TCP, since the server that sets up a new volume listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, bitsift]
      interval: 5s
      start_period: 1m

  redis:
    image: redis:8
    restart: unless-stopped
    # It holds only copies, so it saves nothing and may evict anything.
    command: [redis-server, --save, "", --maxmemory, "${REDIS_MEMORY:-1gb}", --maxmemory-policy, allkeys-lru]
    networks: [back]

  caddy:
    image: caddy:2
    restart: unless-stopped
    environment:
      DOMAIN: ${DOMAIN:?set it in .env}
      UPSTREAM: bitsift:8000
    ports: ["80:80", "443:443"]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    networks: [front]
    depends_on:
      bitsift:
        condition: service_healthy

networks:
  front:
  back:
    internal: true

volumes:
  data:
  postgres:
  certificates:
