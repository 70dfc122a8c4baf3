//go:build real

package store_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/store/etcd"
	"github.com/bootd/bootd/lab/etcdtest"
)

type backend interface {
	store.Backend
	Close() error
	Database() ([]byte, error)
}

// subject is one store, which open gives anew each time, as after a start of bootd.
type subject struct {
	*testing.T
	dir  string
	open func() backend
}

func TestEveryBackendConforms(t *testing.T) {
	server := etcdtest.Start(t)
	box := etcd.Box{Name: etcd.Name{Address: netip.MustParseAddr("198.18.0.2")}, HoldsAddress: true}
	backends := map[string]func(dir string) backend{
		"bbolt": func(dir string) backend { return store.NewBolt(dir) },
		"etcd": func(dir string) backend {
			settings := etcdtest.Settings(server.Address, dir+"/")
			if _, err := os.Stat(filepath.Join(dir, store.InEtcdFile)); err != nil {
				etcdtest.NewStore(t, etcd.Site{Settings: settings, Dir: dir})
			}
			return etcd.New(etcd.Options{
				Settings: settings, Dir: dir, Self: func() etcd.Box { return box }, Requests: func() uint64 { return 0 },
			})
		},
	}
	for name, open := range backends {
		for title, test := range map[string]func(subject){
			"a new store is empty and keeps its key":  newStore,
			"random changes come back":                randomChanges,
			"a commit has no limit":                   largeCommit,
			"a backup has the records":                backupHasRecords,
			"transactions share commits and all last": manyTransactions,
		} {
			t.Run(name+"/"+title, func(t *testing.T) {
				dir := t.TempDir()
				test(subject{t, dir, func() backend { return open(dir) }})
			})
		}
	}
}

func (s subject) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// run opens the store, checks what it has, makes changes and closes it. It gives the key.
func (s subject) run(want store.Records, changes ...store.Records) []byte {
	s.Helper()
	b := s.open()
	got, key, err := b.Load()
	s.must(err)
	s.compare(got, want)
	for _, change := range changes {
		s.must(b.Commit(change))
	}
	s.must(b.Close())
	return key
}

func (s subject) compare(got, want store.Records) {
	s.Helper()
	for _, bucket := range []store.Bucket{store.Hosts, store.Leases} {
		if !maps.EqualFunc(got[bucket], want[bucket], func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }) {
			s.Fatalf("%s has %d records, and they are not the %d that were committed", bucket, len(got[bucket]), len(want[bucket]))
		}
	}
}

func newStore(s subject) {
	first, second := s.run(nil, store.Records{}), s.run(nil)
	file, err := os.ReadFile(filepath.Join(s.dir, store.KeyFile))
	if len(first) != 32 || !bytes.Equal(first, second) || !bytes.Equal(first, file) {
		s.Errorf("the keys are %x, %x and in the file %x (%v)", first, second, file, err)
	}
}

func noise(random *rand.Rand, size int) json.RawMessage {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	text, _ := json.Marshal(data)
	return text
}

func randomChanges(s subject) {
	random, model := rand.New(rand.NewPCG(1, 2)), store.Records{}
	names := []string{"a", "a/b", "é\x00\xff", "52-54-00-00-00-01", "198.18.0.7"}
	for _, commits := range []int{1, 3, 250, 40, 250} {
		before := model.Clone()
		var changes []store.Records
		for range commits {
			change := store.Records{store.Hosts: {}, store.Leases: {}}
			for range 1 + random.IntN(3) {
				var value json.RawMessage
				if random.IntN(3) > 0 {
					value = noise(random, 1<<random.IntN(15))
				}
				change[[]store.Bucket{store.Hosts, store.Leases}[random.IntN(2)]][names[random.IntN(len(names))]] = value
			}
			changes = append(changes, change)
			model.Apply(change)
		}
		s.run(before, changes...)
	}
	s.run(model)
}

// etcd by itself takes 128 keys and 1.5 MiB at once.
func largeCommit(s subject) {
	random := rand.New(rand.NewPCG(3, 4))
	change := store.Records{store.Hosts: {"large": noise(random, 5<<20)}, store.Leases: {}}
	for i := range 20_000 {
		change[store.Leases][fmt.Sprint(i)] = noise(random, 40)
	}
	s.run(nil, change)
	s.run(change)
}

func backupHasRecords(s subject) {
	want := store.Records{store.Hosts: {"h": []byte(`"kept"`)}}
	b := s.open()
	_, _, err := b.Load()
	s.must(errors.Join(err, b.Commit(want), b.Commit(store.Records{store.Leases: {"l": []byte("1")}}), b.Commit(store.Records{store.Leases: {"l": nil}})))
	data, err := b.Database()
	dir := s.TempDir()
	s.must(errors.Join(err, b.Close(), os.WriteFile(filepath.Join(dir, store.DatabaseFile), data, 0o600)))
	subject{s.T, dir, func() backend { return store.NewBolt(dir) }}.run(want)
}

func manyTransactions(s subject) {
	want := map[string]int{}
	for round := range 2 {
		b := s.open()
		records := store.New(store.Options{Dir: s.dir, Backend: b, RuntimeDirs: []string{}, Now: time.Now})
		table := store.Declare(records, store.Table[int]{Bucket: store.Leases, Load: func(_ *store.Tx, got map[string]int) {
			if !reflect.DeepEqual(got, want) {
				s.Errorf("round %d has %d records, not %d", round, len(got), len(want))
			}
		}})
		s.must(errors.Join(records.Open(), records.Down()))
		var callers errgroup.Group
		for i := range 2000 {
			key := fmt.Sprint(round, "/", i)
			want[key] = i
			callers.Go(func() error {
				return records.Update(s.Context(), func(tx *store.Tx) error { table.Put(tx, key, i); return nil })
			})
		}
		s.must(callers.Wait())
		records.Close()
		s.must(b.Close())
	}
}
