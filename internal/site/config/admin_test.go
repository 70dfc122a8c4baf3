package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAdminToken(t *testing.T) {
	const good = "SECRET-0123456789"
	file := filepath.Join(t.TempDir(), "token")
	inFile := "{token_file: " + file + "}"
	for _, c := range []struct{ admin, env, contents, token, fault string }{
		{admin: "{names: boot}"},
		{admin: "{listen: '[::1]:8081'}"},
		{admin: "{listen: ':8081'}"},
		{admin: "{listen: '198.18.0.1:8081'}", env: good, token: good},
		{admin: "{}", env: "SECRET", fault: "at least 16"},
		{admin: inFile, env: "another-0123456789", contents: good + "\n", token: good},
		{admin: inFile, contents: "\n", fault: "at least 16"},
		{admin: inFile, contents: good + "\n" + good, fault: "one word"},
		{admin: "{token_file: " + good + "}", env: good, fault: "name a file that holds the token"},
	} {
		t.Setenv(tokenVariable, c.env)
		if err := os.WriteFile(file, []byte(c.contents), 0o600); err != nil {
			t.Fatal(err)
		}
		token, err := mustLoad(t, "admin: "+c.admin).AdminToken()
		if said := fmt.Sprint(err); token != c.token || (err == nil) != (c.fault == "") || !strings.Contains(said, c.fault) || strings.Contains(said, "SECRET") {
			t.Errorf("%+v: got %q, %v", c, token, err)
		}
	}
}
