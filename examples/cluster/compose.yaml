# Ghost's server and workers, with Temporal on PostgreSQL and a SeaweedFS bucket. In this folder
# of a checkout, put a model in config.toml and the three secrets in .env, then: docker compose up
# For more machines, run `ghost` there with the addresses of Temporal and the bucket.
name: ghost

x-ghost: &ghost
  build:
    context: ../..
    dockerfile: examples/cluster/Dockerfile
  restart: unless-stopped
  environment:
    GHOST_CONFIG: /etc/ghost/config.toml
    AWS_ACCESS_KEY_ID: ghost
    AWS_SECRET_ACCESS_KEY: ${BUCKET_SECRET:?}
    MODEL_KEY: ${MODEL_KEY:?}
  volumes:
    - ./config.toml:/etc/ghost/config.toml:ro
    - models:/home/ghost/.cache/ghost
  tmpfs:
    - /cache:mode=1777 # users' text does not outlive the container
  depends_on:
    temporal: { condition: service_started }
    make-bucket: { condition: service_completed_successfully }

services:
  server:
    <<: *ghost
    command: serve --users /cache --host 0.0.0.0
    ports:
      - 127.0.0.1:44678:44678 # put TLS in front of this

  worker:
    <<: *ghost
    command: worker --users /cache --host 0.0.0.0 --port 44679
    deploy:
      replicas: 2

  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - postgres:/var/lib/postgresql/data

  temporal:
    image: temporalio/auto-setup:1.29.1
    restart: unless-stopped
    depends_on: [postgres]
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${POSTGRES_PASSWORD:?}
      NUM_HISTORY_SHARDS: 512 # it cannot be raised later
      TEMPORAL_VERSION_CHECK_DISABLED: 1

  bucket:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # By default, deleted bytes stay until they are 30% of a volume, and a new one takes 1 GB.
    command: >-
      server -s3 -ip=bucket -ip.bind=0.0.0.0 -master.peers=none -master.telemetry=false
      -master.garbageThreshold=0.000001 -master.volumePreallocate=false
    environment:
      AWS_ACCESS_KEY_ID: ghost
      AWS_SECRET_ACCESS_KEY: ${BUCKET_SECRET:?}
    volumes:
      - bucket:/data

  make-bucket:
    image: curlimages/curl
    depends_on: [bucket]
    command: -sS --retry 30 --retry-connrefused -X POST http://bucket:8888/buckets/ghost/

volumes:
  models:
  postgres:
  bucket:
