# Filebeat 8 or 9. Leave multiline off: sparktail joins the lines.
filebeat.inputs:
  - type: filestream
    id: spark
    paths: ["${SPARK_LOGS}/*.log", "${SPARK_LOGS}/work/*/*/std*"]
    prospector.scanner.exclude_files: ['\.gz$']
    # Spark's files begin alike and may be short, which the default identity can't tell apart.
    prospector.scanner.fingerprint.enabled: false
    file_identity.native: ~

output.kafka:
  hosts: ["${KAFKA_BROKERS}"]
  topic: "${KAFKA_TOPIC:sparktail}"
  # Keeps each file's lines in one partition, and so in order.
  key: "%{[host.name]}%{[log.file.path]}"
  required_acks: -1
  max_retries: -1
