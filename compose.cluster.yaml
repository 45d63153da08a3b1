# One of three hosts. Run it on each, with the .env that docs/running/cluster.md describes.
name: pasaje

x-node: &node
  build:
    context: .
    dockerfile_inline: |
      FROM pgvector/pgvector:pg18
      RUN apt-get update \
          && apt-get install --yes --no-install-recommends etcd-server python3-venv \
          && python3 -m venv /opt/patroni \
          && /opt/patroni/bin/pip install --no-cache-dir 'patroni[etcd3,psycopg3]==4.1.*'
      COPY --chmod=644 pasaje/postgres/patroni.yml pasaje/postgres/roles.sql /etc/
      USER postgres
      STOPSIGNAL SIGTERM
  network_mode: host
  restart: unless-stopped
  init: true

x-pasaje: &pasaje
  build: .
  network_mode: host
  restart: unless-stopped # Also while the database has no leader to start with.
  init: true
  volumes:
    - cache:/var/cache/pasaje
  environment:
    PASAJE_DATABASE_URL: postgresql://pasaje_owner:${OWNER_PASSWORD:?}@${HOST1:?},${HOST2:?},${HOST3:?}/pasaje
    PASAJE_LOGIN_URL: postgresql://pasaje_login:${LOGIN_PASSWORD:?}@${HOST1},${HOST2},${HOST3}/pasaje
    PASAJE_EMBEDDING_URL: http://127.0.0.1:8001/v1
    PASAJE_RERANK_URL: http://127.0.0.1:8001/v1
    PASAJE_PUBLIC_URL: ${PUBLIC_URL:-}
    FORWARDED_ALLOW_IPS: ${BALANCER:-127.0.0.1}

services:
  etcd:
    <<: *node
    entrypoint: [etcd]
    volumes:
      - etcd:/var/lib/postgresql
    environment:
      ETCD_NAME: ${THIS_HOST:?}
      ETCD_DATA_DIR: /var/lib/postgresql/etcd
      ETCD_LISTEN_CLIENT_URLS: http://${THIS_HOST}:2379
      ETCD_ADVERTISE_CLIENT_URLS: http://${THIS_HOST}:2379
      ETCD_LISTEN_PEER_URLS: http://${THIS_HOST}:2380
      ETCD_INITIAL_ADVERTISE_PEER_URLS: http://${THIS_HOST}:2380
      ETCD_INITIAL_CLUSTER: ${HOST1}=http://${HOST1}:2380,${HOST2}=http://${HOST2}:2380,${HOST3}=http://${HOST3}:2380
      ETCD_AUTO_COMPACTION_RETENTION: "1"

  postgres:
    <<: *node
    entrypoint: [/opt/patroni/bin/patroni, /etc/patroni.yml]
    stop_grace_period: 1m # For PostgreSQL to write its checkpoint.
    shm_size: 256mb # PostgreSQL's parallel queries can outgrow the default 64 MB.
    volumes:
      - postgres:/var/lib/postgresql
    environment:
      PATRONI_NAME: ${THIS_HOST}
      PATRONI_ETCD3_HOSTS: ${HOST1}:2379,${HOST2}:2379,${HOST3}:2379
      PATRONI_RESTAPI_LISTEN: ${THIS_HOST}:8008
      PATRONI_RESTAPI_CONNECT_ADDRESS: ${THIS_HOST}:8008
      PATRONI_RESTAPI_USERNAME: patroni
      PATRONI_RESTAPI_PASSWORD: ${PATRONI_PASSWORD:?}
      PATRONI_POSTGRESQL_LISTEN: ${THIS_HOST}:5432
      PATRONI_POSTGRESQL_CONNECT_ADDRESS: ${THIS_HOST}:5432
      PATRONI_POSTGRESQL_DATA_DIR: /var/lib/postgresql/pasaje
      PATRONI_SUPERUSER_PASSWORD: ${SUPERUSER_PASSWORD:?}
      PATRONI_REPLICATION_PASSWORD: ${REPLICATION_PASSWORD:?}
      OWNER_PASSWORD: ${OWNER_PASSWORD}
      LOGIN_PASSWORD: ${LOGIN_PASSWORD}
      ROLES_SQL: /etc/roles.sql

  model:
    <<: *pasaje
    command: [pasaje, model-server]
    environment: {}
    healthcheck:
      disable: true

  api:
    <<: *pasaje
    command: [pasaje, serve, --no-worker, --host, "${THIS_HOST}"]
    healthcheck:
      disable: true # The load balancer asks /readyz.

  worker:
    <<: *pasaje
    command: [pasaje, worker]
    healthcheck:
      disable: true

volumes:
  etcd:
  postgres:
  cache:
