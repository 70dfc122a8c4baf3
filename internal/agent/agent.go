// Package agent is the program that runs in booted machines.
package agent

// InstallURLFile holds the install's signed URL in the live system. In a
// unit's command line, systemd would show it.
const InstallURLFile = "/etc/bootd/install-url"
