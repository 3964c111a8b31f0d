# Any image with Go 1.26, a shell and CA roots can be the builder.
ARG BUILDER=golang:1.26

FROM --platform=$BUILDPLATFORM $BUILDER AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
# RLSD_GRPC and RLSD_HTTP would override the ports that /bin/ratelimit is given, so the image's
# default host is linked in.
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /out/bin/rlsd \
      -ldflags "-s -w -X main.release=$VERSION -X main.defaultHost=0.0.0.0" ./cmd/rlsd \
    && ln -s rlsd /out/bin/ratelimit \
    && mkdir -p /state/rlsd

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /
# Without Redis, the default state file is in /var/lib/rlsd. A new volume there inherits the owner.
COPY --from=build --chown=65534:65534 /state/ /var/lib/
ENV PATH=/bin XDG_STATE_HOME=/var/lib
USER 65534:65534
EXPOSE 8080 8081
# With no command the image stands in for envoyproxy/ratelimit. Otherwise: IMAGE rlsd serve ...
CMD ["/bin/ratelimit"]
