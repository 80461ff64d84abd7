package nrl;

import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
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
        AtomicReference<RuntimeException> failure = new AtomicReference<>();
        WAITING.put(ticket, () -> {
            try {
                work.run();
            } catch (RuntimeException e) {
                failure.set(e); // or Neo4j would blame the procedure below
                throw e;
            }
        });
        try (Result result = tx.execute("CALL nrl.internal.readOnly($ticket)", Map.of("ticket", ticket))) {
            result.forEachRemaining(row -> {});
        } catch (RuntimeException e) {
            throw failure.get() == null ? e : failure.get();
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
