import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.time.Duration;
import java.util.List;

/** A small ringway client, safe for concurrent use. */
final class Ring {
    /** A refusal. Branch on {@code code}, which is stable; the rest is for people. */
    static final class Problem extends IOException {
        private static final long serialVersionUID = 1;
        final String code;

        Problem(int status, String code, String detail) {
            super(status + " " + code + ": " + detail);
            this.code = code;
        }
    }

    private static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private final String token = System.getenv().getOrDefault("RINGWAY_TOKEN", "");
    private final String url;

    Ring(String name) {
        String server = System.getenv().getOrDefault("RINGWAY_URL", "http://127.0.0.1:7464");
        url = server.replaceFirst("/$", "") + "/v1/rings/" + encode(name);
    }

    String lookup(String key) throws IOException {
        return Json.string(call("GET", "/lookup?key=" + encode(key), ""), "node").orElseThrow();
    }

    /** The owners in the order of the keys, all from one version of the ring. */
    List<String> lookupBatch(List<String> keys) throws IOException {
        return Json.strings(call("POST", "/lookup", "{\"keys\":" + Json.write(keys) + "}"), "nodes");
    }

    void register(String node, Duration ttl) throws IOException {
        call("PUT", "/nodes/" + encode(node), "{\"ttl_seconds\":" + ttl.toSeconds() + "}");
    }

    /** Keeps the node alive, registering it again if the ring has forgotten it. */
    void heartbeat(String node, Duration ttl) throws IOException {
        try {
            call("POST", "/nodes/" + encode(node) + "/heartbeat", "");
        } catch (Problem problem) {
            if (!problem.code.equals("node_not_found")) {
                throw problem;
            }
            register(node, ttl);
        }
    }

    String call(String method, String path, String json) throws IOException {
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(url + path))
                .method(method, BodyPublishers.ofString(json))
                .header("Content-Type", "application/json")
                .timeout(Duration.ofSeconds(5));
        if (!token.isEmpty()) {
            request.header("Authorization", "Bearer " + token);
        }

        HttpResponse<String> response;
        try {
            response = HTTP.send(request.build(), BodyHandlers.ofString());
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException(method + " " + path);
        }

        String body = response.body();
        if (response.statusCode() >= 300) {
            // A proxy in between may answer with a page of its own.
            String code = Json.string(body, "code").orElse("http_error");
            throw new Problem(response.statusCode(), code, Json.string(body, "detail").orElse(body));
        }
        return body;
    }

    /** URLEncoder writes a space as a plus, which in a path would be a plus. */
    private static String encode(String text) {
        return URLEncoder.encode(text, UTF_8).replace("+", "%20");
    }
}
