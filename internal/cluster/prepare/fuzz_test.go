package prepare

import (
	"strconv"
	"strings"
	"testing"
)

func FuzzInstallerLog(f *testing.F) {
	for _, text := range []string{`level=error msg="a \"b\"\n"`, "level=warning msg=plain", "panic: at\tonce", `level=fatal msg="open`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if level, message := parseLog(text); level == "" && message != text {
			t.Errorf("%q lost its words: %q", text, message)
		}
		if level, message := parseLog("level=error msg=" + strconv.Quote(text)); level != "error" || message != text {
			t.Errorf("%q reads back as %s %q", text, level, message)
		}
	})
}

func FuzzCensor(f *testing.F) {
	for _, text := range []string{"", "a b", `a\b`, "a@b:/#", "é\t"} {
		f.Add(text, "invalid value: ")
	}
	f.Fuzz(func(t *testing.T, text, before string) {
		const marker = "9f3kq7"
		if strings.Contains(before+text, marker) {
			return
		}
		proxyURL := "http://user:" + text + marker + "@proxy"
		c := installConfig{PullSecret: `{"auths":{"r":{"auth":"` + text + marker + `"}}}`, Proxy: proxy{HTTPS: proxyURL}}
		for _, secret := range []string{c.PullSecret, proxyURL} {
			for _, said := range []string{secret, strconv.Quote(secret), strconv.Quote(strconv.Quote(secret))} {
				if shown := censor(before+said, c.secrets()); strings.Contains(shown, marker) {
					t.Errorf("shown: %s", shown)
				}
			}
		}
	})
}
