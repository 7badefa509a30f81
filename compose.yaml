# PostgreSQL and two replicas behind nginx. See docs/deploying.md.
name: handsell

x-handsell: &handsell
  image: handsell
  pull_policy: never
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  volumes: ["home:/srv/handsell"]  # models and settings, shared by all
  environment:
    HANDSELL_API_KEY: ${HANDSELL_API_KEY:?set it to a long random value}
    HANDSELL_DATABASE_URL: postgresql://handsell@database/handsell
    HANDSELL_TRUSTED_PROXIES: '["10.213.47.10"]'
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it to a long random value}
  depends_on:
    database: {condition: service_healthy}

x-replica: &replica
  <<: *handsell
  restart: unless-stopped
  stop_grace_period: 30s

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: handsell
      POSTGRES_PASSWORD: *password
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=handsell]
      interval: 5s
      start_period: 1m

  # Addresses are fixed because nginx would not follow a name to a replaced container.
  replica-1:
    <<: *replica
    build: .
    networks: {default: {ipv4_address: 10.213.47.11}}

  replica-2:
    <<: *replica
    networks: {default: {ipv4_address: 10.213.47.12}}

  proxy:
    image: nginx:1.28
    restart: unless-stopped
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["./scripts/proxy.conf:/etc/nginx/conf.d/default.conf:ro"]
    networks: {default: {ipv4_address: 10.213.47.10}}
    depends_on: [replica-1, replica-2]

  # For `docker compose run --rm cli COMMAND`.
  cli:
    <<: *handsell
    profiles: [cli]
    command: [--help]

networks:
  default:
    ipam:
      config: [{subnet: 10.213.47.0/24, ip_range: 10.213.47.128/25}]

volumes:
  database:
  home:
