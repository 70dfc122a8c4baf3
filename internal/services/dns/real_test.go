//go:build real

package dns

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

func TestDig(t *testing.T) {
	server := start(t, loopback, upstream(t, unchanged))
	for args, want := range map[string]string{
		"+short CP0.okd.example.com":              "198.18.0.11\n",
		"+short +tcp cp0.okd.example.com":         "198.18.0.11\n",
		"+short -x 198.18.0.11":                   "cp0.okd.example.com.\n",
		"+short +dnssec example.net TXT":          `"outside"`,
		"cp0.okd.example.com AAAA":                "ANSWER: 0, AUTHORITY: 1",
		"cp9.okd.example.com":                     "status: NXDOMAIN",
		"+noedns many.okd.example.com":            "ANSWER: 50",
		"+noedns +ignore many.okd.example.com":    "flags: qr aa tc rd ra;",
		"+edns=1 +noednsneg cp0.okd.example.com.": "status: BADVERS",
	} {
		command := append([]string{"-r", "@127.0.0.1", "-p", strconv.Itoa(int(server.Port()))}, strings.Fields(args)...)
		output, err := exec.CommandContext(t.Context(), "dig", command...).CombinedOutput()
		if err != nil || !strings.Contains(string(output), want) || strings.Contains(strings.ToLower(string(output)), "warning") {
			t.Errorf("dig %s: %v: want %q in\n%s", args, err, want, output)
		}
	}
}
