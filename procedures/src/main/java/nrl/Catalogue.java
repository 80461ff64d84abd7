package nrl;

import java.util.List;
import java.util.Map;

/** The few names from adapter/catalogue.py that the quick paths need. */
final class Catalogue {
    static final String LABEL = "_NrlModel";
    static final String DEFAULT_MODEL = "nrlEmbedding";
    static final String STAGED_PREFIX = "_nrlStaged_";
    private static final List<String> FIELDS = List.of("name", "kind", "format", "description", "token", "switched");

    private Catalogue() {}

    /** The arguments of the `find` that reads the entry of a config's model; null if it names none properly. */
    static List<?> entryOf(Map<String, Object> config) {
        Object model = config == null ? DEFAULT_MODEL : config.getOrDefault("model", DEFAULT_MODEL);
        return model instanceof String ? List.of(LABEL, model, FIELDS) : null;
    }
}
