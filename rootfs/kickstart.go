// Package rootfs makes what goes into a booted machine: the discovery
// Kickstart, the built-in discovery image, and Ignition configs.
package rootfs

import (
	"fmt"
	"slices"
	"strings"
)

// Anaconda goes on to the disks as soon as %pre returns, so it never does, and
// --erroronfail stops Anaconda if the script is killed.
const discoveryScript = `
%%pre --erroronfail
server=%s
agent=/tmp/inventory-agent
console=/dev/null
if true >/dev/console; then console=/dev/console; fi
while :; do
	case $(uname -m) in
	aarch64) arch=arm64 ;;
	*) arch=amd64 ;;
	esac
	{
		curl -fsS --noproxy '*' --connect-timeout 10 --max-time 300 -o "$agent" "$server/agent/$arch" &&
			chmod 755 "$agent" &&
			"$agent" discover
	} >>"$console" 2>&1
	sleep 5
done
%%end
`

// Kickstart gives the Kickstart that turns Anaconda into a discovery image. It
// installs nothing. server is bootd's base URL.
func Kickstart(server string, sshKeys []string) []byte {
	// Both of Anaconda's uid-0 accounts start with an empty password, which
	// its sshd accepts. A key replaces root's password with one that nothing
	// matches.
	ks := []byte("# bootd discovery: runs in RAM and writes to no disk.\nsshpw --username=install --lock x\n")
	keys := authorizedKeys(sshKeys)
	if len(keys) == 0 {
		ks = append(ks, "sshpw --username=root --lock x\n"...)
	}
	for _, key := range keys {
		ks = fmt.Appendf(ks, "sshpw --username=root --sshkey %s\n", quote(key))
	}
	return fmt.Appendf(ks, discoveryScript, quote(server))
}

// authorizedKeys makes one line of each key, and drops blanks and repeats.
func authorizedKeys(keys []string) []string {
	var lines []string
	for _, key := range keys {
		// No key starts with a dash, and sshpw would take it for an option.
		line := strings.TrimLeft(strings.Join(strings.Fields(key), " "), "- ")
		if line != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}

// quote makes one word of s, for sh and for pykickstart alike. It keeps to
// printable ASCII: a Kickstart that fails to decode leaves sshd wide open.
func quote(s string) string {
	s = strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, s)
	return "'" + strings.ReplaceAll(s, "'", `'"'"'`) + "'"
}
