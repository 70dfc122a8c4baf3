# dist.sh fills in the variables, and runs nfpm in the directory that it archives.
name: bootd
arch: ${ARCH}
version: ${PACKAGE_VERSION}
version_schema: none
release: 1
section: net
maintainer: The bootd maintainers
homepage: https://github.com/bootd/bootd
license: Apache-2.0 AND GPL-2.0-only
description: |-
  Network boot appliance for OKD on bare metal
  bootd serves DHCP, TFTP, HTTP, DNS, time and a load balancer. It discovers
  machines, installs those that have a role, and follows the cluster.

contents:
  - {src: bootd, dst: /usr/bin/bootd}
  - {src: systemd/bootd.service, dst: /usr/lib/systemd/system/bootd.service}
  - {src: systemd/sysusers.conf, dst: /usr/lib/sysusers.d/bootd.conf}
  - {src: man1/*.1.gz, dst: /usr/share/man/man1/}
  - {src: schemas/*.json, dst: /usr/share/bootd/schemas/}
  - {src: completions/bootd.bash, dst: /usr/share/bash-completion/completions/bootd}
  - {src: completions/bootd.fish, dst: /usr/share/fish/vendor_completions.d/bootd.fish}

  - {packager: deb, src: completions/bootd.zsh, dst: /usr/share/zsh/vendor-completions/_bootd}
  # Slim images drop every file in /usr/share/doc but this one.
  - {packager: deb, src: ../copyright, dst: /usr/share/doc/bootd/copyright}
  - {packager: deb, src: ../kernel-hook.sh, dst: /etc/kernel/postinst.d/bootd, type: config}

  - {packager: rpm, src: completions/bootd.zsh, dst: /usr/share/zsh/site-functions/_bootd}
  - {packager: rpm, dst: /usr/share/licenses/bootd, type: dir}
  - {packager: rpm, src: LICENSE, dst: /usr/share/licenses/bootd/LICENSE, type: license}
  - {packager: rpm, src: NOTICE.ipxe, dst: /usr/share/licenses/bootd/NOTICE.ipxe, type: license}
  - {packager: rpm, src: NOTICE.modules, dst: /usr/share/licenses/bootd/NOTICE.modules, type: license}

scripts:
  postinstall: ../postinstall.sh
  preremove: ../preremove.sh
  postremove: ../postremove.sh

overrides:
  deb:
    depends: [systemd | systemd-standalone-sysusers | systemd-sysusers]
    # Built-in discovery boots this box's kernel, and a container has none.
    recommends:
      - ca-certificates
      - linux-image-${ARCH} | linux-image-generic | linux-image | proxmox-default-kernel
  rpm:
    depends: [/usr/bin/systemd-sysusers]
    recommends: [ca-certificates, kernel]

rpm:
  buildhost: localhost
