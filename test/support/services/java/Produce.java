import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Base64;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Usage: Produce BROKERS TOPIC CODEC [KEY], with one Base64 record value on each line of stdin. */
public class Produce {
  public static void main(String[] args) throws Exception {
    String topic = args[1];
    String key = args.length > 3 ? args[3] : null;
    // Lingering puts many records in each compressed batch, as a busy producer would.
    Map<String, Object> config =
        Map.of("bootstrap.servers", args[0], "compression.type", args[2], "linger.ms", 1000, "max.block.ms", 20_000);

    try (var producer = new KafkaProducer<>(config, new StringSerializer(), new ByteArraySerializer())) {
      // Fails once for a missing topic, where send() would wait again for every record.
      producer.partitionsFor(topic);
      var sent =
          new BufferedReader(new InputStreamReader(System.in))
              .lines()
              .map(line -> producer.send(new ProducerRecord<>(topic, key, Base64.getDecoder().decode(line))))
              .toList();
      producer.flush();
      for (var result : sent) result.get();
    }
  }
}
