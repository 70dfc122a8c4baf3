package store

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
)

const liveSecret, freedSecret = "secret-of-an-install-under-way", "secret-of-an-install-that-is-over"

// format1Database writes one with a config in a record, and another in free pages alone.
func format1Database(t *testing.T, path string) []byte {
	t.Helper()
	writing := func(config string) json.RawMessage {
		return fmt.Appendf(nil, `{"number":9007199254740993,"write":{"boot_id":"b","config":%q}}`, base64.StdEncoding.EncodeToString([]byte(config)))
	}
	db, err := bbolt.Open(path, 0o600, nil)
	must(t, err)
	for _, change := range []Records{
		{meta: {versionKey: []byte("1")}, Hosts: {"live": writing(liveSecret), "over": writing(strings.Repeat(freedSecret, 2000))}},
		{Hosts: {"over": []byte(`{"number":1}`)}},
	} {
		must(t, db.Update(func(tx *bbolt.Tx) error {
			for _, name := range format1Buckets {
				_, err := tx.CreateBucketIfNotExists([]byte(name))
				must(t, err)
			}
			return summed(tx, func(e *edit) error { return e.putAll(change) })
		}))
	}
	must(t, db.Close())
	data, err := os.ReadFile(path)
	must(t, err)
	if !holds(data, liveSecret) || !holds(data, freedSecret) {
		t.Fatal("the search misses a secret that is there")
	}
	return data
}

// holds looks for a secret as it is, in hex, and in base64 at each alignment.
func holds(data []byte, secret string) bool {
	spellings := []string{secret, hex.EncodeToString([]byte(secret))}
	for start := range 3 {
		spellings = append(spellings, base64.StdEncoding.EncodeToString([]byte(secret[start:start+24])))
	}
	for _, spelling := range spellings {
		if bytes.Contains(data, []byte(spelling)) {
			return true
		}
	}
	return false
}

// upgrades opens the database in dir, and wants its records whole and no secret in any file.
func upgrades(t *testing.T, dir string) {
	t.Helper()
	b := NewBolt(dir)
	records, key, err := b.Load()
	must(t, err)
	copied, err := b.Database()
	must(t, errors.Join(err, b.Close()))
	var live struct {
		Number int64
		Write  struct{ Config []byte }
	}
	must(t, json.Unmarshal(records[Hosts]["live"], &live))
	config, err := Decrypt(key, live.Write.Config)
	if err != nil || string(config) != liveSecret || live.Number != 9007199254740993 || string(records[Hosts]["over"]) != `{"number":1}` {
		t.Errorf("got %s with the config %q: %v", records[Hosts], config, err)
	}
	files := map[string][]byte{"a copy": copied}
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		files[entry.Name()], err = os.ReadFile(filepath.Join(dir, entry.Name()))
		must(t, err)
	}
	for name, data := range files {
		if holds(data, liveSecret) || holds(data, freedSecret) || strings.HasSuffix(name, ".new") {
			t.Errorf("%s holds a secret, or is left over", name)
		}
	}
}

func TestAnUpgradeLeavesNoPlainConfig(t *testing.T) {
	dir := t.TempDir()
	old := format1Database(t, filepath.Join(dir, DatabaseFile))
	// A crash may leave any part of the new file.
	must(t, os.WriteFile(filepath.Join(dir, "."+DatabaseFile+".new"), old[:5000], 0o600))
	upgrades(t, dir)
	upgrades(t, dir) // Nothing is encrypted twice.
}

func TestAnUpgradeReplacesTheFileBehindALink(t *testing.T) {
	dir, target := t.TempDir(), filepath.Join(t.TempDir(), "elsewhere.db")
	format1Database(t, target)
	must(t, os.Symlink(target, filepath.Join(dir, DatabaseFile)))
	upgrades(t, dir)
	if data, err := os.ReadFile(target); err != nil || holds(data, freedSecret) {
		t.Errorf("the link's target is as it was: %v", err)
	}
}

// Each try runs in a process whose files may have one page more than the last one's.
func TestAnUpgradeThatRunsOutOfRoomChangesNothing(t *testing.T) {
	const variable = "BOOTD_TEST_UPGRADE"
	if dir := os.Getenv(variable); dir != "" {
		reopen(t, dir)
		return
	}
	dir := t.TempDir()
	path := filepath.Join(dir, DatabaseFile)
	old := format1Database(t, path)
	for blocks := 0; ; blocks += 8 {
		try := exec.Command("sh", "-c", fmt.Sprintf(`ulimit -f %d; exec "$0" -test.run=%s`, blocks, t.Name()), os.Args[0])
		try.Env = append(os.Environ(), variable+"="+dir)
		output, failure := try.CombinedOutput()
		now, err := os.ReadFile(path)
		must(t, err)
		if blocks > 0 && !bytes.Equal(now, old) {
			break
		}
		if failure == nil || !bytes.Contains(output, []byte("file too large")) {
			t.Fatalf("with %d blocks: %v: %s", blocks, failure, output)
		}
	}
	upgrades(t, dir)
}

func TestOnlyItsKeyDecryptsASecret(t *testing.T) {
	if plain, err := Decrypt([]byte("another key"), Encrypt([]byte("a key"), []byte(liveSecret))); err == nil {
		t.Errorf("got %q", plain)
	}
}
