import java.nio.charset.StandardCharsets;
import org.apache.kafka.clients.producer.internals.BuiltInPartitioner;

/** Prints the Java client's partition for each key. The first argument is the count of partitions. */
public class Partitions {
    public static void main(String[] arguments) {
        for (int index = 1; index < arguments.length; index++) {
            byte[] key = arguments[index].getBytes(StandardCharsets.UTF_8);
            System.out.println(BuiltInPartitioner.partitionForKey(key, Integer.parseInt(arguments[0])));
        }
    }
}
