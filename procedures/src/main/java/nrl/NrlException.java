package nrl;

/** A message for the caller. It has no cause, because Neo4j would show the root cause in its place. */
public final class NrlException extends RuntimeException {
    NrlException(String message) {
        super(message, null, false, false);
    }
}
