/** Consistent hashing in your process, kept current by a ringway server. */
module ringway {
    exports ringway;
}
