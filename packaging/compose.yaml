# A server, two workers, PostgreSQL and an S3 store. Choose the three secrets, and then:
#
#   MALKIN_TOKEN=... POSTGRES_PASSWORD=... S3_SECRET=... docker compose -f packaging/compose.yaml up
name: malkin

x-keys: &keys
  AWS_ACCESS_KEY_ID: malkin
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?}

x-malkin: &malkin
  build: {context: .., dockerfile: packaging/Dockerfile}
  restart: always # also until the database and the bucket are there
  stop_grace_period: 60s # requests and then jobs get 20 seconds each, and the default is 10 in all
  depends_on: [postgres, s3, bucket] # which are therefore stopped last
  environment:
    <<: *keys
    MALKIN_TOKEN: ${MALKIN_TOKEN:?}
    MALKIN_DATABASE: postgres://malkin@postgres/malkin
    PGPASSWORD: ${POSTGRES_PASSWORD:?}
    MALKIN_BUCKET: s3://samples?endpoint=http://s3:8333

services:
  server:
    <<: *malkin
    command: [serve, --listen, ":8750", --workers, "0"]
    ports: ["127.0.0.1:8750:8750"]
  worker:
    <<: *malkin
    command: [worker]
    deploy: {replicas: 2}
  postgres:
    image: postgres:17
    restart: always
    environment: {POSTGRES_USER: malkin, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD:?}"}
    volumes: ["postgres:/var/lib/postgresql/data"]
  s3:
    image: chrislusf/seaweedfs
    restart: always
    command: [server, -dir=/data, -s3, -master.telemetry=false]
    environment: *keys
    volumes: ["samples:/data"]
  bucket:
    image: chrislusf/seaweedfs
    depends_on: [s3]
    restart: on-failure
    entrypoint: [sh, -c, "echo 's3.bucket.create -name samples' | weed shell -master s3:9333"]

volumes:
  postgres:
  samples:
