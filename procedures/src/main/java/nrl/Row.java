package nrl;

import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.neo4j.graphdb.Node;
import org.neo4j.graphdb.Transaction;

/** One row of the columns that the engine sends. */
record Row(Transaction tx, Map<?, ?> columns, int index) {
    static Iterator<Row> of(Transaction tx, Map<?, ?> columns) {
        int count = columns.isEmpty() ? 0 : ((List<?>) columns.values().iterator().next()).size();
        return IntStream.range(0, count).mapToObj(index -> new Row(tx, columns, index)).iterator();
    }

    @SuppressWarnings("unchecked")
    <T> T get(String column) {
        return (T) ((List<?>) columns.get(column)).get(index);
    }

    /** Null if the node has been deleted since the engine saw it. */
    Node node(String column) {
        return Primitives.node(tx, this.<Long>get(column));
    }
}
