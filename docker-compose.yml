# A demonstration on the bundled run, with security off, and so on loopback only.
#   docker compose up --build      then open http://localhost:5601/app/dashboards
name: sparktail

x-sparktail: &sparktail
  build: .
  init: true
  environment:
    SPARKTAIL_KAFKA: kafka:19092
    SPARKTAIL_STORE: http://elasticsearch:9200

x-health: &health
  interval: 5s
  timeout: 10s
  retries: 60

x-sparktail-health: &sparktail-health
  <<: *health
  test: [CMD, node, -e, "fetch('http://127.0.0.1:9464/healthz').then((reply) => process.exit(reply.ok ? 0 : 1))"]

services:
  kafka:
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      <<: *health
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]

  elasticsearch:
    image: elasticsearch:9.2.0
    ports: ["127.0.0.1:9200:9200"]
    environment:
      discovery.type: single-node
      xpack.security.enabled: "false"
      ES_JAVA_OPTS: -Xms1g -Xmx1g
    healthcheck:
      <<: *health
      test: [CMD, curl, -fs, "http://localhost:9200/_cluster/health?wait_for_status=yellow&timeout=5s"]

  kibana:
    image: kibana:9.2.0
    ports: ["127.0.0.1:5601:5601"]
    environment:
      ELASTICSEARCH_HOSTS: http://elasticsearch:9200
      # Rules need a key. This one is no secret.
      XPACK_ENCRYPTEDSAVEDOBJECTS_ENCRYPTIONKEY: for-this-demonstration-only-0123456789
    depends_on:
      elasticsearch: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: [CMD, curl, -fs, "http://localhost:5601/api/status"]

  setup:
    <<: *sparktail
    command: [setup, --kibana, "http://kibana:5601"]
    depends_on:
      kibana: { condition: service_healthy }

  shipper:
    <<: *sparktail
    # Without --follow, as these logs are finished: a follower would take the hung task to be hanging still.
    command: [ship, /logs]
    volumes: ["./examples/hang-http-3.5:/logs:ro"]
    depends_on:
      kafka: { condition: service_healthy }

  consumer:
    <<: *sparktail
    command: [consume, --metrics, "9464"]
    restart: unless-stopped
    depends_on:
      kafka: { condition: service_healthy }
      setup: { condition: service_completed_successfully }
    healthcheck: *sparktail-health
