# From the repository's root: docker build -f docker/Dockerfile -t stallwatch .

# It has the C compiler, make and OpenSSL headers that librdkafka, SQLite and zstd need.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --bin stallwatch \
    && install --strip target/release/stallwatch /usr/local/bin/stallwatch

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libssl3 zlib1g \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner=65532 --group=65532 /var/lib/stallwatch
COPY --from=build /usr/local/bin/stallwatch /usr/local/bin/stallwatch
COPY LICENSE /usr/share/doc/stallwatch/LICENSE
LABEL org.opencontainers.image.title="stallwatch" org.opencontainers.image.licenses="Apache-2.0"

# A number, because Kubernetes cannot tell from a name that the user is not root.
USER 65532:65532
WORKDIR /var/lib/stallwatch
ENV PORT=9464
EXPOSE 9464
ENTRYPOINT ["stallwatch"]
CMD ["run", "/etc/stallwatch/pipeline.toml", "--log-format", "json"]
