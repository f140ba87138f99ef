# docker build -t sched-exporter:0.2.0 .

# This image has the C compiler and make, which the C libraries need.
FROM rust:1.95-trixie AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --bin sched-exporter \
    && install -D -s target/release/sched-exporter /out/sched-exporter

FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/*
RUN groupadd --gid 10477 sched-exporter \
    && useradd --uid 10477 --gid 10477 --no-create-home --shell /usr/sbin/nologin sched-exporter \
    && install -d -o 10477 -g 10477 -m 0750 /var/lib/sched-exporter
COPY --from=build /out/sched-exporter /usr/local/bin/

ENV SCHED_EXPORTER_WEB_LISTEN_ADDRESS=:10477 \
    SCHED_EXPORTER_STORAGE_PATH=/var/lib/sched-exporter
# A number, so that Kubernetes can tell that it is not root.
USER 10477:10477
VOLUME /var/lib/sched-exporter
EXPOSE 10477
# With TLS on, the certificate is not for this address; the probe sends nothing secret.
HEALTHCHECK --interval=15s --timeout=5s --start-period=1m \
    CMD probe="127.0.0.1:${SCHED_EXPORTER_WEB_LISTEN_ADDRESS##*:}/-/healthy"; \
    curl -fs --noproxy '*' "http://$probe" || curl -fsk --noproxy '*' "https://$probe" || exit 1
ENTRYPOINT ["sched-exporter"]
