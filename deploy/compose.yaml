# A trial of the whole stack: docker compose -f deploy/compose.yaml up --build
# Nothing here asks for a password, so every port is published on loopback only.
name: graphtide

x-graphtide: &graphtide
  build: { context: .., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  depends_on:
    topics: { condition: service_completed_successfully }

services:
  kafka:
    image: &kafka apache/kafka:4.3.2
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_HOURS: 24
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      retries: 20

  topics:
    image: *kafka
    depends_on:
      kafka: { condition: service_healthy }
    entrypoint: [sh, -ec]
    command:
      - for topic in edges graph-events dead-letters; do
        /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
        --create --if-not-exists --partitions 3 --topic $$topic; done

  simulator:
    <<: *graphtide
    command:
      - simulate
      - --out=kafka://kafka:19092/edges
      - --window=10s
      - --realtime
      - --endless
      - --change-every=18

  tracker:
    <<: *graphtide
    command:
      - run
      - kafka://kafka:19092/edges
      - --window=10s
      - --out=kafka://kafka:19092/graph-events
      - --dead-letters=kafka://kafka:19092/dead-letters
      - --state=/var/lib/graphtide/state
      - --metrics=0.0.0.0:9464
    volumes: ["state:/var/lib/graphtide"]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:9464/healthz')"]
      start_period: 60s

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro

  alertmanager:
    image: prom/alertmanager:v0.28.1
    ports: ["127.0.0.1:9093:9093"]
    command: [--config.file=/etc/alertmanager/alertmanager.yml, --storage.path=/alertmanager, --cluster.listen-address=]
    volumes:
      - ./prometheus/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/graphtide.json
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/graphtide.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/graphtide.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/graphtide.json:ro

volumes:
  kafka:
  state:
