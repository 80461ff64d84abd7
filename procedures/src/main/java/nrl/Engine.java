package nrl;

import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.neo4j.logging.Log;

/**
 * The Python process and the pipes to it. It starts on first use, again if it has died, and ends when its input closes.
 * A frame is its length, the complement of that length, and a list: kind, call number, and what that kind carries.
 */
final class Engine {
    private static Engine current;

    private final Settings settings;
    private final Log log;
    private final Process process;
    private final DataOutputStream out;
    private final Thread logger;
    private final Map<Long, Call> calls = new ConcurrentHashMap<>();
    private final AtomicLong numbers = new AtomicLong();
    private volatile String lastWords = "";
    private volatile boolean answered;
    private volatile String failure;

    static synchronized Engine running(Log log) {
        if (current == null || current.failure != null || !current.process.isAlive()) {
            current = new Engine(Settings.read(), log);
        }
        return current;
    }

    private Engine(Settings settings, Log log) {
        this.settings = settings;
        this.log = log;
        // -P keeps the server's working folder off Python's import path.
        ProcessBuilder command = new ProcessBuilder(settings.python(), "-P", "-m", "nrl_graphdb.engine");
        try {
            process = command.start();
        } catch (IOException e) {
            throw new NrlException("The nrl engine did not start: " + e.getMessage() + ". Check " + settings.file() + ".");
        }
        out = new DataOutputStream(new BufferedOutputStream(process.getOutputStream(), 1 << 16));
        logger = daemon("nrl-engine-log", this::copyLog);
        daemon("nrl-engine", this::listen);
        send("hello", 0, settings.values());
    }

    long register(Call call) {
        long number = numbers.incrementAndGet();
        calls.put(number, call);
        if (failure != null) {
            calls.remove(number);
            throw new NrlException(failure);
        }
        return number;
    }

    void send(Object... message) {
        byte[] bytes = Codec.encode(Arrays.asList(message));
        try {
            synchronized (out) {
                out.writeInt(bytes.length);
                out.writeInt(~bytes.length);
                out.write(bytes);
                if (!message[0].equals("part")) { // its reply follows, and the engine then wakes only once
                    out.flush();
                }
            }
        } catch (IOException e) {
            process.toHandle().destroyForcibly(); // the listener then fails every call in flight
        }
    }

    private void listen() {
        try (DataInputStream in = new DataInputStream(process.getInputStream())) {
            while (true) {
                int length = in.readInt();
                if (length < 0 || in.readInt() != ~length) {
                    throw new IOException("a frame has a damaged header");
                }
                byte[] bytes = new byte[length];
                in.readFully(bytes);
                List<?> message = (List<?>) Codec.decode(bytes);
                answered = true;
                Call call = calls.get((Long) message.get(1));
                if (call != null && call.receive(message)) {
                    calls.remove((Long) message.get(1));
                }
            }
        } catch (IOException | RuntimeException | OutOfMemoryError e) {
            stop(e);
        }
    }

    private void stop(Throwable cause) {
        process.toHandle().destroyForcibly();
        try {
            logger.join(500);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        log.warn("The nrl engine stopped" + (cause instanceof EOFException ? "." : ": " + cause));
        failure = answered || lastWords.isEmpty()
                ? "The nrl engine stopped during this call; Neo4j's log has the details. The next call starts a new one."
                : "The nrl engine did not start: " + lastWords + " Check the line python= in " + settings.file() + ".";
        calls.values().forEach(call -> call.receive(List.of("error", 0L, failure, 0L)));
        calls.clear();
    }

    private void copyLog() {
        try (BufferedReader lines = process.errorReader(StandardCharsets.UTF_8)) {
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                lastWords = line;
                log.warn("nrl engine: %s", line);
            }
        } catch (IOException e) {
            log.debug("The nrl engine's log closed: %s", e);
        }
    }

    private static Thread daemon(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }
}
