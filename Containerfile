# docs/setup.md says how to run this image.
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY . .
RUN make build

# A container sees no kernel, and built-in discovery needs one. It is only
# unpacked, as installing it would bring in an initramfs and its tools.
FROM debian:12-slim AS kernel
WORKDIR /kernel
RUN apt-get update \
 && package=$(apt-cache depends "linux-image-$(dpkg --print-architecture)" | sed -n 's/^ *Depends: //p') \
 && apt-get download "$package" \
 && dpkg-deb -x ./*.deb .

FROM debian:12-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --system --uid 867 --user-group --home-dir /var/lib/bootd bootd \
 && install -d -o bootd -g bootd -m 0750 /var/lib/bootd
COPY --from=kernel /kernel/boot /boot
COPY --from=kernel /kernel/lib/modules /usr/lib/modules
COPY --from=kernel /kernel/usr/share/doc /usr/share/doc
COPY --from=build /src/LICENSE /src/internal/loader/NOTICE /usr/share/doc/bootd/
COPY --from=build /src/bin/bootd /usr/bin/bootd
VOLUME /var/lib/bootd
# There is no USER, as some engines give such a user no capabilities. bootd
# becomes the site's owner by itself, and keeps the two that it needs.
ENTRYPOINT ["/usr/bin/bootd"]
CMD ["serve"]
