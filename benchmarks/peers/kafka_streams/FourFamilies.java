import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Instant;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** The four families of plain.py as a Kafka Streams application: java FourFamilies BROKER TOPIC. */
public class FourFamilies implements Processor<byte[], byte[], Void, Void> {
    // Jackson skips every field that these classes do not name.
    public static class Line { public String type, cluster = "", kind = "", name; public long time; public List<Object> sources; public Workload object; }
    public static class Workload { public Metadata metadata; public Spec spec; public Status status = new Status(); }
    public static class Metadata { public String creationTimestamp; }
    public static class Spec { public Named priorityClassRef; }
    public static class Named { public String name; }
    public static class Status { public Admission admission; public List<Condition> conditions = List.of(); }
    public static class Admission { public String clusterQueue; }
    public static class Condition { public String type, status, lastTransitionTime; }

    /** What is kept of a Workload. It was admitted at the time `admitted`, unless that is empty. */
    record Facts(String queue, String admitted, boolean finished) {
        static final Facts UNBORN = new Facts("", "", false);

        static Facts parse(String stored) {
            String[] parts = stored.split(",");
            return new Facts(parts[0], parts[1], parts[2].equals("true"));
        }

        String stored() { return queue + "," + admitted + "," + finished; }

        String runningIn() { return admitted.isEmpty() || finished ? "" : queue; }
    }

    static final ObjectReader LINES =
        new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES).readerFor(Line.class);

    private KeyValueStore<String, String> workloads, totals;

    @Override
    public void init(ProcessorContext<Void, Void> context) {
        workloads = context.getStateStore("workloads");
        totals = context.getStateStore("totals");
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
        Line line;
        try {
            line = LINES.readValue(record.value());
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        if (line.object != null && line.kind.endsWith("/Workload")) {
            fold(line);
        } else if (line.type.equals("HEARTBEAT") && line.sources == null) {
            totals.put("\"mark\"", Long.toString(line.time));
        }
    }

    private void fold(Line line) {
        String key = line.cluster + "/" + line.name, stored = workloads.get(key);
        Facts before = stored == null ? Facts.UNBORN : Facts.parse(stored);
        Status status = line.object.status;
        String admitted = "", queued = line.object.metadata.creationTimestamp;
        boolean finished = false;
        for (Condition condition : status.conditions) {
            switch (condition.type) {
                case "Admitted" -> admitted = condition.status.equals("True") ? condition.lastTransitionTime : "";
                case "Requeued" -> queued = condition.lastTransitionTime;
                case "Finished" -> finished = true;
                default -> { }
            }
        }
        Facts after = new Facts(status.admission == null ? "" : status.admission.clusterQueue, admitted, finished);
        if (!line.type.equals("LISTED")) {
            String priority = line.object.spec.priorityClassRef.name;
            if (!admitted.isEmpty() && !admitted.equals(before.admitted)) {
                long wait = Instant.parse(admitted).getEpochSecond() - Instant.parse(queued).getEpochSecond();
                add("kueue_admitted_workloads_total", line.cluster, after.queue, priority, 1);
                add("kueue_admission_wait_time_seconds_count", line.cluster, after.queue, priority, 1);
                add("kueue_admission_wait_time_seconds_sum", line.cluster, after.queue, priority, wait);
            }
            if (finished && !before.finished) {
                add("kueue_finished_workloads_total", line.cluster, after.queue, priority, 1);
            }
        }
        if (line.type.equals("DELETED")) {
            after = Facts.UNBORN;
            workloads.delete(key);
        } else if (stored == null || !after.equals(before)) {
            workloads.put(key, after.stored());
        }
        String was = before.runningIn(), now = after.runningIn();
        if (!was.equals(now)) {
            if (!was.isEmpty()) add("kueue_admitted_active_workloads", line.cluster, was, null, -1);
            if (!now.isEmpty()) add("kueue_admitted_active_workloads", line.cluster, now, null, 1);
        }
    }

    /** The key and the value are JSON, as the other peers store them. */
    private void add(String family, String cluster, String queue, String priority, long amount) {
        String key = "\"" + family + "{" + (cluster.isEmpty() ? "" : "cluster=\\\"" + cluster + "\\\",")
            + "cluster_queue=\\\"" + queue + (priority == null ? "" : "\\\",priority_class=\\\"" + priority)
            + "\\\",replica_role=\\\"leader\\\"}\"";
        String total = totals.get(key);
        totals.put(key, Long.toString((total == null ? 0 : Long.parseLong(total)) + amount));
    }

    public static void main(String[] args) {
        Topology topology = new Topology()
            .addSource("log", Serdes.ByteArray().deserializer(), Serdes.ByteArray().deserializer(), args[1])
            .addProcessor("fold", FourFamilies::new, "log");
        for (String name : List.of("workloads", "totals")) {
            var store = Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore(name), Serdes.String(), Serdes.String());
            topology.addStateStore(store.withCachingEnabled(), "fold");
        }
        Properties settings = new Properties();
        settings.put("bootstrap.servers", args[0]);
        settings.put("application.id", args[1]);
        settings.put("state.dir", "state");
        settings.put("processing.guarantee", "exactly_once_v2");
        // By default it commits ten times a second, which leaves its cache little to save.
        settings.put("commit.interval.ms", "2000");
        settings.put("transaction.timeout.ms", "60000");
        new KafkaStreams(topology, settings).start();
    }
}
