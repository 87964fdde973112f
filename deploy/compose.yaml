# A trial stack: one broker, no authentication, and every port on loopback only.
# From the repository's root: docker compose --file deploy/compose.yaml up --build --detach
name: pbv

x-pbv: &pbv
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  depends_on:
    create-topic:
      condition: service_completed_successfully

x-worker: &worker
  <<: *pbv
  stop_grace_period: 1m
  environment:
    PBV_BOOTSTRAP_SERVERS: kafka:19092
    # Less than the sample's history needs, so that compression shows at once.
    PBV_MEMORY: 384KiB

services:
  kafka:
    image: &kafka-image apache/kafka:4.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_LISTENERS: STACK://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: STACK://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: STACK:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      start_period: 2m

  create-topic:
    image: *kafka-image
    depends_on:
      kafka:
        condition: service_healthy
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
      --create --if-not-exists --topic transactions --partitions 4

  worker-1:
    <<: *worker
    ports: ["127.0.0.1:9464:9464"]
    volumes: ["kernels-1:/var/cache/pbv"]

  worker-2:
    <<: *worker
    ports: ["127.0.0.1:9466:9464"]
    volumes: ["kernels-2:/var/cache/pbv"]

  explorer:
    <<: *pbv
    command: [serve]
    ports: ["127.0.0.1:9465:9465"]
    environment:
      PBV_BOOTSTRAP_SERVERS: kafka:19092
      PBV_ADDRESS: 0.0.0.0:9465
      # From your shell. Without one, the service makes one up and prints a link that holds it.
      PBV_TOKEN:
    healthcheck:
      disable: true

  producer:
    <<: *pbv
    entrypoint: [with-kernels, python, -m, worker.demo.producer]
    environment:
      PBV_BOOTSTRAP_SERVERS: kafka:19092
    healthcheck:
      disable: true

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.2.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/pbv.json

volumes:
  kafka:
  # One each, since numba does not lock its cache against a second writer.
  kernels-1:
  kernels-2:
  prometheus:
