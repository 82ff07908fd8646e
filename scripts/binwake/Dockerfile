# binwake run. Build it from the repository's root: docker build -f scripts/binwake/Dockerfile .
ARG GO_IMAGE=golang:1.26
# It has the public CA certificates.
ARG BASE_IMAGE=alpine:3.22

FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
ARG TARGETARCH
WORKDIR /src
# With git's folder, from which --version learns the commit.
COPY . .
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w" -o /binwake ./scripts/binwake && mkdir /data

FROM $BASE_IMAGE
COPY --from=build /binwake /usr/local/bin/binwake
# A new volume takes this folder's owner.
COPY --from=build --chown=65532:65532 /data /var/lib/binwake
ENV BINWAKE_CONFIG_FILE=/etc/binwake/binwake.yaml
VOLUME ["/var/lib/binwake"]
USER 65532:65532
ENTRYPOINT ["binwake"]
CMD ["run"]
