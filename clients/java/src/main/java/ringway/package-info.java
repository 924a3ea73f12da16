/**
 * Consistent hashing in your process, kept current by a ringway server.
 *
 * <pre>{@code
 * Client client = Client.builder("http://a:7464,http://b:7464").cacheDir(Path.of("/var/cache/my-app/rings")).build();
 * Ring ring = client.ring("cache");
 * String owner = ring.lookup("user:42");
 * }</pre>
 */
package ringway;
