FROM debian:12-slim AS build
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends make && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY . .
RUN make package

FROM debian:12-slim
# A fixed number, so that a volume's files keep their owner from one image to the next.
RUN groupadd --gid 10001 entail && \
    useradd --no-log-init --uid 10001 --gid entail --home-dir /var/lib/entail --shell /usr/sbin/nologin entail
# Debian keeps only the latest version of a package, so none is pinned.
# hadolint ignore=DL3008
RUN --mount=from=build,source=/src/build,target=/build \
    apt-get update && apt-get install -y --no-install-recommends /build/entail_*.deb \
        ca-certificates libarchive13 libcurl4 libpq5 tzdata && \
    rm -rf /var/lib/apt/lists/*
USER 10001:10001
WORKDIR /var/lib/entail
VOLUME /var/lib/entail
ENV ENTAIL_HTTP__HOST=0.0.0.0
EXPOSE 8080
ENTRYPOINT ["entail"]
CMD ["serve", "--config", "/etc/entail/config.toml"]
