FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --profile dist --no-default-features -p linesman

FROM docker.io/library/debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates git tzdata \
    && rm -r /var/lib/apt/lists \
    && useradd --system --uid 900 --user-group --create-home --home-dir /var/lib/linesman linesman
COPY --from=build /source/target/dist/linesman /usr/bin/
COPY image/service/prepare /usr/lib/linesman/
USER linesman
ENV LINESMAN_SITE=/var/lib/linesman/site
VOLUME /var/lib/linesman
EXPOSE 8470
CMD ["sh", "-c", "/usr/lib/linesman/prepare && exec linesman serve --listen 0.0.0.0:8470"]
