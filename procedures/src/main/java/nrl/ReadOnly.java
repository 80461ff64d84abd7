package nrl;

import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.neo4j.graphdb.Result;
import org.neo4j.graphdb.Transaction;
import org.neo4j.procedure.Internal;
import org.neo4j.procedure.Mode;
import org.neo4j.procedure.Name;
import org.neo4j.procedure.Procedure;

/** Runs a user's query with writing switched off. The public API narrows rights only inside a READ procedure. */
public final class ReadOnly {
    private static final Map<String, Runnable> WAITING = new ConcurrentHashMap<>();

    static void run(Transaction tx, Runnable work) {
        String ticket = UUID.randomUUID().toString();
        WAITING.put(ticket, work);
        try (Result result = tx.execute("CALL nrl.internal.readOnly($ticket)", Map.of("ticket", ticket))) {
            result.forEachRemaining(row -> {});
        } finally {
            WAITING.remove(ticket);
        }
    }

    @Internal
    @Procedure(name = "nrl.internal.readOnly", mode = Mode.READ)
    public void readOnly(@Name("ticket") String ticket) {
        Runnable work = WAITING.remove(String.valueOf(ticket));
        if (work == null) {
            throw new NrlException("This procedure is only for nrl's own use.");
        }
        work.run();
    }
}
