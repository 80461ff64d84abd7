package nrl;

import java.util.Map;
import org.neo4j.graphdb.Label;
import org.neo4j.graphdb.Node;
import org.neo4j.graphdb.ResourceIterator;
import org.neo4j.graphdb.Transaction;

/** The ordinary case of nrl.similarity, which runs once a row. The engine decides all others, and words the errors. */
final class Similarity {
    static final Double UNDECIDED = Double.NaN;

    private static final Label BOOKKEEPING = Label.label(Catalogue.LABEL);

    private Similarity() {}

    static Double of(Transaction tx, Node a, Node b, Map<String, Object> config) {
        Object named = config == null || config.isEmpty()
                ? Catalogue.DEFAULT_MODEL
                : config.size() == 1 ? config.get("model") : null;
        if (!(named instanceof String model) || model.isEmpty()) {
            return UNDECIDED;
        }
        if (a == null || b == null) {
            return null;
        }
        String staged = Catalogue.STAGED_PREFIX + model;
        if (Scans.property(a, staged) != null || Scans.property(b, staged) != null) {
            return UNDECIDED;
        }
        Object x = Scans.property(a, model);
        Object y = Scans.property(b, model);
        if (x == null || y == null) {
            try (ResourceIterator<Node> models = tx.findNodes(BOOKKEEPING, "kind", "model", "name", model)) {
                return models.hasNext() ? null : UNDECIDED;
            }
        }
        return x instanceof float[] u && y instanceof float[] v && u.length == v.length ? cosine(u, v) : UNDECIDED;
    }

    private static Double cosine(float[] u, float[] v) {
        double uv = 0, uu = 0, vv = 0;
        for (int i = 0; i < u.length; i++) {
            uv += (double) u[i] * v[i];
            uu += (double) u[i] * u[i];
            vv += (double) v[i] * v[i];
        }
        return Math.max(-1, Math.min(1, uv / Math.sqrt(uu * vv)));
    }
}
