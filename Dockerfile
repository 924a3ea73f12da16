ARG BUILD_IMAGE=docker.io/library/rust:1.95-slim-bookworm
# For a shell in the container, name the Debian release that BUILD_IMAGE is made from.
ARG RUNTIME_IMAGE=scratch

FROM ${BUILD_IMAGE} AS manifest
COPY Cargo.toml /Cargo.toml
# Cargo refuses a manifest whose benchmarks or tests are missing, and the image needs neither.
RUN awk '/^\[/ { skip = /^\[\[(bench|test|example)\]\]/ } !skip' /Cargo.toml >/trimmed.toml

FROM ${BUILD_IMAGE} AS build
WORKDIR /build
COPY --from=manifest /trimmed.toml Cargo.toml
COPY Cargo.lock ./
# The libraries are not built, but the lock file covers them.
COPY clients clients
# An empty crate builds the dependencies into a layer that survives changes to the source.
RUN mkdir src && touch src/lib.rs && echo 'fn main() {}' >src/main.rs \
    && cargo build --release --locked --features kubernetes && rm -r src
COPY build.rs ./
COPY migrations migrations
COPY src src
# COPY keeps old timestamps, which Cargo would take to mean that the empty crate is up to date.
RUN touch src/lib.rs src/main.rs && cargo build --release --locked --features kubernetes
# All that the server needs at run time: its libraries, trusted certificates and a place for temporary files.
RUN install -D -s target/release/ringway /image/usr/local/bin/ringway \
    && for library in $(ldd target/release/ringway | grep -o '/lib[^ ]*'); do \
        install -D "$library" "/image/usr$library" || exit; \
    done \
    && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
    && cd /image && ln -s usr/lib* . && mkdir -m 1777 tmp && mkdir -p /volume/ringway

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="ringway" \
      org.opencontainers.image.description="Consistent hashing as a service" \
      org.opencontainers.image.licenses="MIT OR Apache-2.0"
COPY --from=build /image/ /
COPY --from=build --chown=65532:65532 /volume/ /data/
# The store is then /data/ringway. RINGWAY_DATA_DIR would conflict with a RINGWAY_DATABASE_URL given later.
ENV XDG_DATA_HOME=/data \
    RINGWAY_LISTEN=[::]:7464 \
    RINGWAY_SYNC_LISTEN=[::]:7464 \
    PATH=/usr/local/bin:/usr/bin
USER 65532:65532
VOLUME /data
EXPOSE 7464
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["ringway", "health"]
ENTRYPOINT ["ringway"]
CMD ["serve"]
