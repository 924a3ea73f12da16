package ringway;

import java.util.Map;
import java.util.stream.Collectors;

/** Writes settings for the native part. The JDK has no JSON, and the jar has no dependencies. */
final class Json {
    private Json() {}

    static byte[] of(Map<String, ?> fields) {
        return Keys.of(write(fields));
    }

    private static String write(Object value) {
        if (value instanceof Map<?, ?> fields) {
            return fields.entrySet().stream()
                    .map(field -> write(field.getKey()) + ":" + write(field.getValue()))
                    .collect(Collectors.joining(",", "{", "}"));
        }
        if (value instanceof String text) {
            return text.chars().mapToObj("\\u%04x"::formatted).collect(Collectors.joining("", "\"", "\""));
        }
        return String.valueOf(value);
    }
}
