# Leave multiline off: sparktail joins the lines.
data_dir: ${STATE_DIR}

sources:
  spark:
    type: file
    include: ["${SPARK_LOGS}/*.log", "${SPARK_LOGS}/work/*/*/stderr", "${SPARK_LOGS}/work/*/*/stdout"]
    read_from: beginning
    # Spark's files begin alike, which the default checksum can't tell apart.
    fingerprint:
      strategy: device_and_inode
    # Lets sparktail drop a retry's repeats.
    offset_key: offset
    # By default, lines over 102,400 bytes are discarded.
    max_line_bytes: 900000

sinks:
  kafka:
    type: kafka
    inputs: [spark]
    bootstrap_servers: ${KAFKA_BROKERS}
    topic: ${KAFKA_TOPIC}
    # Keeps each file's lines in one partition, and so in order.
    key_field: file
    compression: zstd
    encoding:
      codec: json
    acknowledgements:
      enabled: true
    librdkafka_options:
      enable.idempotence: "true"
