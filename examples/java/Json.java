import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** The little JSON that these examples need, as the JDK has none. In an application, use your JSON library. */
final class Json {
    private static final String STRING = "\"((?:[^\"\\\\]|\\\\.)*+)\"";
    private static final Pattern NEXT_ITEM = Pattern.compile("\\G,?" + STRING);
    private static final Pattern ESCAPE = Pattern.compile("\\\\(?:u(\\p{XDigit}{4})|.)");
    private static final Pattern NEEDS_ESCAPE = Pattern.compile("[\"\\\\\\p{Cntrl}]");

    private Json() {}

    /** Writes a list as an array, and anything else as the string that Java prints for it. */
    static String write(Object value) {
        if (value instanceof List<?> items) {
            return items.stream().map(Json::write).collect(Collectors.joining(",", "[", "]"));
        }
        Matcher special = NEEDS_ESCAPE.matcher(String.valueOf(value));
        return '"' + special.replaceAll(found -> "\\\\u%04x".formatted((int) found.group().charAt(0))) + '"';
    }

    /** Reads a string field of a flat, compact object. */
    static Optional<String> string(String json, String field) {
        Matcher value = Pattern.compile('"' + field + "\":" + STRING).matcher(json);
        return value.find() ? Optional.of(unescape(value.group(1))) : Optional.empty();
    }

    /** Reads a field that is an array of strings. */
    static List<String> strings(String json, String field) {
        String items = json.split('"' + field + "\":\\[", 2)[1];
        return NEXT_ITEM.matcher(items).results().map(item -> unescape(item.group(1))).toList();
    }

    private static String unescape(String text) {
        return ESCAPE.matcher(text).replaceAll(escape -> Matcher.quoteReplacement(escape.group(1) == null
                ? escape.group().translateEscapes()
                : Character.toString(Integer.parseInt(escape.group(1), 16))));
    }
}
