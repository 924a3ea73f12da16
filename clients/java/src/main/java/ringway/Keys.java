package ringway;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigInteger;
import java.util.Arrays;

/** Java's values as the bytes that the API would make of them. An instance is many keys end to end. */
record Keys(byte[] bytes, int[] ends) {
    static Keys pack(Object[] keys) {
        byte[] bytes = new byte[Math.multiplyExact(keys.length, 24)];
        int[] ends = new int[keys.length];
        for (int i = 0, end = 0; i < keys.length; i++) {
            byte[] key = keys[i] instanceof String text ? of(text) : ofOther(keys[i]);
            if (key.length > bytes.length - end) {
                bytes = Arrays.copyOf(bytes, Math.toIntExact(2L * end + key.length));
            }
            System.arraycopy(key, 0, bytes, end, key.length);
            ends[i] = end += key.length;
        }
        return new Keys(bytes, ends);
    }

    static byte[] of(String text) {
        // getBytes would put a question mark for half of a pair, and different keys would become one.
        for (int i = 0; i < text.length(); i++) {
            if (Character.isSurrogate(text.charAt(i))) {
                requireWholePairs(text);
                break;
            }
        }
        return text.getBytes(UTF_8);
    }

    private static byte[] ofOther(Object key) {
        if (key instanceof byte[] bytes) {
            return bytes;
        }
        if (key instanceof Long || key instanceof Integer || key instanceof Short || key instanceof BigInteger) {
            return of(key.toString());
        }
        throw new IllegalArgumentException("a key is a String, a byte[] or an integer, not "
                + (key == null ? "null" : key.getClass().getName())
                + "; languages print other values differently, so pass it as a String");
    }

    private static void requireWholePairs(String text) {
        for (int i = 0, point; i < text.length(); i += Character.charCount(point)) {
            point = text.codePointAt(i);
            if (point >= Character.MIN_SURROGATE && point <= Character.MAX_SURROGATE) {
                throw new IllegalArgumentException("the text is not valid Unicode, as it has a lone surrogate");
            }
        }
    }
}
