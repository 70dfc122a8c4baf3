package gather

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/power"
)

const (
	own      = "bootd-20260102030405/"
	theirs   = "log-bundle-20260102030405/"
	aSecret  = "00112233445566778899aabbccddeeff"
	aLiveURL = "ignition.config.url=http://198.18.0.1:8080/install/" + aSecret + "/live.ign"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newKey(t *testing.T) (ssh.Signer, ed25519.PrivateKey) {
	_, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	must(t, err)
	return signer, private
}

func unpack(t *testing.T, data []byte) map[string]string {
	unpacked, err := gzip.NewReader(bytes.NewReader(data))
	must(t, err)
	files := map[string]string{}
	for from := tar.NewReader(unpacked); ; {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		must(t, err)
		if header.Typeflag != tar.TypeReg || !filepath.IsLocal(header.Name) {
			t.Errorf("the archive has %+v", header)
		}
		text, err := io.ReadAll(from)
		must(t, err)
		files[header.Name] = string(text)
	}
}

type bundle struct {
	*testing.T
	manifest
	files map[string]string
}

func write(ctx context.Context, t *testing.T, req Request) bundle {
	req.Time = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	dir := filepath.Join(t.TempDir(), "cluster")
	path, missing, err := Write(ctx, dir, req)
	must(t, err)
	info, err := os.Stat(path)
	must(t, err)
	if all, _ := os.ReadDir(dir); len(all) != 1 || info.Mode() != 0o600 || info.Name() != "log-bundle-20260102030405.tar.gz" {
		t.Errorf("wrote %v with mode %s", all, info.Mode())
	}
	data, err := os.ReadFile(path)
	must(t, err)
	b := bundle{T: t, files: unpack(t, data)}
	must(t, json.Unmarshal([]byte(b.files[own+"manifest.json"]), &b.manifest))
	if !slices.Equal(missing, b.Missing) {
		t.Errorf("returned %q, but the manifest has %q", missing, b.Missing)
	}
	for name, text := range b.files {
		if strings.Contains(text, aSecret) {
			t.Errorf("%s has the install URL", name)
		}
	}
	return b
}

func (b bundle) has(name, text string) {
	b.Helper()
	if !strings.Contains(b.files[name], text) {
		b.Errorf("%s is %.200q, want %q in it; missing: %q", name, b.files[name], text, b.Missing)
	}
}

func (b bundle) lacks(what, why string) {
	b.Helper()
	if !slices.ContainsFunc(b.Missing, func(m Missing) bool { return m.What == what && strings.Contains(m.Why, why) }) {
		b.Errorf("want %s missing for %q, got %q", what, why, b.Missing)
	}
}

// firstUse gives a pin that takes the first key for good.
func firstUse() *power.Pin {
	return power.NewPin("", func(shown string) (string, error) { return shown, nil })
}

func TestEveryHostIsDown(t *testing.T) {
	host := func(name string, role boot.Role) (Host, net.Listener) {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		t.Cleanup(func() { l.Close() })
		return Host{name, role, boot.StateInstalled, l.Addr().(*net.TCPAddr).AddrPort(), firstUse()}, l
	}
	silent, _ := host("boot0", boot.RoleBootstrap)
	off, l := host("cp0", boot.RoleControlPlane)
	l.Close()
	key, _ := newKey(t)
	req := Request{
		Hosts: []Host{silent, off, {Name: "cp1", Role: boot.RoleControlPlane, State: boot.StateHeld}}, Keys: []ssh.Signer{key},
		Files:     map[string][]byte{"hosts.json": []byte(aLiveURL), "../../up": []byte("kept")},
		Deadlines: Deadlines{Login: 500 * time.Millisecond},
	}
	b := write(t.Context(), t, req)
	b.has(own+"hosts.json", "/install/HIDDEN/live.ign")
	b.has(own+"up", "kept")
	b.lacks("boot0", "no answer within 500ms")
	b.lacks("cp0", "refused")
	b.lacks("cp1", "no address for it; the host is held")
	b.lacks(scriptOutput, "no bootstrap host")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	write(ctx, t, req).lacks("boot0", "canceled")

	if _, _, err := Write(t.Context(), "/dev/null/cluster", req); err == nil {
		t.Error("wrote a bundle where there can be none")
	}
}

func TestMerge(t *testing.T) {
	file := func(name string, size int64) tar.Header { return tar.Header{Name: name, Size: size} }
	pack := func(headers ...tar.Header) []byte {
		var packed bytes.Buffer
		a := newArchive(&packed, time.Time{})
		for _, h := range headers {
			must(t, a.tar.WriteHeader(&h))
			_, err := a.tar.Write(bytes.Repeat([]byte("x"), int(h.Size)))
			must(t, err)
		}
		must(t, a.close())
		return packed.Bytes()
	}
	whole := pack(file("top/a", 1))
	for name, c := range map[string]struct {
		archive []byte
		kept    string
		missed  int
		err     string
	}{
		"plain": {archive: pack(tar.Header{Name: "top/", Typeflag: tar.TypeDir}, file("top/a/b", 1), file("./top/c", 2)), kept: "f/a/b=1 f/c=2"},
		"names": {archive: pack(file("../a", 1), file("/b", 1), file("top/../../c", 1), file(`top/..\d`, 1), file("top/\x1b", 1), file(".", 1), file("top/e", 1)), kept: "f/e=1", missed: 6},
		"links": {archive: pack(
			tar.Header{Name: "top/a", Typeflag: tar.TypeSymlink, Linkname: ".."}, file("top/a/b", 1),
			tar.Header{Name: "top/c", Typeflag: tar.TypeLink, Linkname: "../c"}, tar.Header{Name: "top/d", Typeflag: tar.TypeFifo}), kept: "f/a/b=1", missed: 3},
		"large file":  {archive: pack(file("top/a", 11), file("top/b", 10)), kept: "f/a=10 f/b=10", missed: 1},
		"large total": {archive: pack(file("top/a", 1<<20), file("top/b", 1)), kept: "f/a=10", missed: 1, err: "over 1 MiB"},
		"many":        {archive: pack(slices.Repeat([]tar.Header{file("/a", 0)}, 31)...), missed: maxComplaints + 1, err: "over 30 entries"},
		"cut off":     {archive: whole[:len(whole)-4], kept: "f/a=1", err: "unexpected EOF"},
		"text":        {archive: []byte("this is no archive"), err: "no archive came"},
	} {
		var packed bytes.Buffer
		a, missed := newArchive(&packed, time.Time{}), 0
		err := a.merge("f", bytes.NewReader(c.archive), limits{10, 1 << 20, 30}, func(string, error) { missed++ })
		must(t, a.close())
		files := unpack(t, packed.Bytes())
		var kept []string
		for _, name := range slices.Sorted(maps.Keys(files)) {
			kept = append(kept, fmt.Sprint(name, "=", len(files[name])))
		}
		if strings.Join(kept, " ") != c.kept || missed != c.missed || (err == nil) != (c.err == "") || !strings.Contains(fmt.Sprint(err), c.err) {
			t.Errorf("%s: kept %q, missed %d: %v", name, kept, missed, err)
		}
	}
}

func TestTheAgentSignsOnlyLoginsAsCore(t *testing.T) {
	key, _ := newKey(t)
	other, _ := newKey(t)
	as := func(user string) []byte {
		return ssh.Marshal(signedLogin{[]byte("session"), userauthRequest, user, "ssh-connection", "publickey", []byte{1}})
	}
	signature, err := loginAgent{key}.Sign(key.PublicKey(), as("core"))
	must(t, err)
	must(t, key.PublicKey().Verify(as("core"), signature))
	for _, data := range [][]byte{as("root"), []byte("SSHSIG a commit"), nil} {
		if _, err := (loginAgent{key}).Sign(key.PublicKey(), data); err == nil {
			t.Errorf("signed %q", data)
		}
	}
	if _, err := (loginAgent{key}).Sign(other.PublicKey(), as("core")); err == nil {
		t.Error("signed for a key that was not forwarded")
	}
}

// serveAgent gives the socket of an agent that holds a key.
func serveAgent(t *testing.T, key any) string {
	ring := agent.NewKeyring()
	must(t, ring.Add(agent.AddedKey{PrivateKey: key}))
	l, err := net.Listen("unix", filepath.Join(t.TempDir(), "s"))
	must(t, err)
	t.Cleanup(func() { l.Close() })
	go func() {
		if conn, err := l.Accept(); err == nil {
			_ = agent.ServeAgent(ring, conn) // It ends with the client.
			conn.Close()
		}
	}()
	return l.Addr().String()
}

func TestKeySources(t *testing.T) {
	home := t.TempDir()
	must(t, os.Mkdir(home+"/.ssh", 0o700))
	var want []ssh.Signer
	for _, name := range []string{"own", "named", ".ssh/id_ecdsa"} {
		key, private := newKey(t)
		block, err := ssh.MarshalPrivateKey(private, "")
		must(t, err)
		must(t, os.WriteFile(home+"/"+name, pem.EncodeToMemory(block), 0o600))
		want = append(want, key)
	}
	key, private := newKey(t)
	want = append(want, key)
	block, err := ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte("word"))
	must(t, err)
	must(t, os.WriteFile(home+"/.ssh/id_ed25519", pem.EncodeToMemory(block), 0o600))
	must(t, os.WriteFile(home+"/pub", ssh.MarshalAuthorizedKey(key.PublicKey()), 0o600))

	keys, missing, err := KeySources{home + "/own", []string{home + "/named", home + "/own"}, home, serveAgent(t, private)}.Load(t.Context())
	must(t, err)
	same := func(a, b ssh.Signer) bool { return bytes.Equal(a.PublicKey().Marshal(), b.PublicKey().Marshal()) }
	if !slices.EqualFunc(keys, want, same) || len(missing) != 1 || !strings.Contains(missing[0].Why, "ssh-add") {
		t.Errorf("got %d keys, without %q", len(keys), missing)
	}
	keys, missing, err = KeySources{Own: home + "/none", AgentSocket: home + "/none"}.Load(t.Context())
	if err != nil || len(keys) != 0 || len(missing) != 2 {
		t.Errorf("got %d keys, without %q: %v", len(keys), missing, err)
	}
	for name, why := range map[string]string{"none": "no such file", "pub": "without .pub", ".ssh/id_ed25519": "ssh-add"} {
		if _, _, err := (KeySources{Named: []string{home + "/" + name}}).Load(t.Context()); !strings.Contains(fmt.Sprint(err), why) {
			t.Errorf("--key %s: %v", name, err)
		}
	}
}
