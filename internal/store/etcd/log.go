package etcd

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/bootd/bootd/internal/store"
)

// By default etcd takes 128 keys and 1.5 MiB in a transaction, and one commit can have far
// more. So the records are kept as a log. Under the prefix there are:
//
//	head            JSON: the writer, and the numbers of the first and the last entry
//	log/ENTRY/PART  one commit's records, as gob in S2, cut into parts
//	boxes/ADDRESS   JSON: what a running box says of itself
//
// The first entry has all records. Each write changes the head, and is made only if the
// head is as the writer left it. That is the fence.

const (
	partSize = 512 << 10
	// pageSize is how many parts one request reads.
	pageSize = 200
	// minLogSize is the size up to which a log is not worth starting afresh.
	minLogSize = 1 << 20
)

var (
	errFenced  = errors.New("another box has taken over")
	errDamaged = errors.New("the store in etcd is damaged: restore a backup, and run `bootd store move etcd --replace`")
)

// head is zero where etcd has no store.
type head struct {
	Format int `json:"format"`
	// Term is new each time that a box takes the store, and Writer is that box.
	Term   string `json:"term"`
	Writer Name   `json:"writer"`
	// Serves is the address that the writer tells machines.
	Serves netip.Addr `json:"serves"`
	// Beat counts the writes of all terms, and Write is new with each.
	Beat  uint64 `json:"beat"`
	Write string `json:"write"`
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
	State state  `json:"state"`
}

type state string

const (
	// claimed is a writer that has yet to make its first commit, which takes away the
	// consents that it doubts.
	claimed state = "claimed"
	writing state = "writing"
	// released is a writer that has stopped.
	released state = "released"
	// moved is a store that has gone back to bbolt.
	moved state = "moved"
)

// log is the store in etcd, and a copy of it in memory. One goroutine may use it,
// while any may call snapshot.
type log struct {
	*client
	head head
	// revision is etcd's, of the last change to the head.
	revision int64
	// firstSize is the size of the first entry, and size that of all.
	firstSize, size int
	// changes counts the changes to records.
	changes uint64

	// mu guards records against snapshot.
	mu      sync.Mutex
	records store.Records
}

func (l *log) key(name string) string { return l.settings.Prefix + name }

func (l *log) partKey(entry uint64, part int) string {
	return l.key(fmt.Sprintf("log/%020d/%06d", entry, part))
}

func (l *log) snapshot() store.Records {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.records.Clone()
}

// readHead also gives etcd's revisions of the head's last change, and of now.
func (l *log) readHead() (h head, changed, now int64, err error) {
	found, err := l.get(l.key("head"))
	if err != nil {
		return h, 0, 0, err
	}
	for _, kv := range found.Kvs {
		changed = kv.ModRevision
		if json.Unmarshal(kv.Value, &h) != nil || h.Format == 0 {
			return h, 0, 0, notOurs(kv.Key)
		}
	}
	if h.Format > store.FormatVersion {
		err = fmt.Errorf("the store in etcd: %w (format %d, and this one reads up to %d): upgrade this box", store.ErrNewer, h.Format, store.FormatVersion)
	}
	return h, changed, found.Header.Revision, err
}

func notOurs(key []byte) error {
	return fmt.Errorf("the key %q in etcd is not bootd's: choose another `store.etcd.prefix`", key)
}

// sync brings the head and the records up to date.
func (l *log) sync() error {
	next, revision, now, err := l.readHead()
	if err != nil {
		return err
	}
	// After a restore of etcd, the same numbers are given to other entries.
	continues := l.records != nil && next.Term == l.head.Term && next.Beat >= l.head.Beat && next.First == l.head.First
	from := next.First
	if continues {
		from = l.head.Last + 1
	}
	entries, err := l.read(from, next.Last, now)
	if err != nil {
		return err
	}
	changes := make([]store.Records, len(entries))
	for i, entry := range entries {
		changes[i], err = decode(entry)
		if err != nil {
			return errDamaged
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !continues {
		l.clearLocked()
	}
	for i, change := range changes {
		l.applyLocked(change, len(entries[i]))
	}
	l.head, l.revision = next, revision
	return nil
}

func (l *log) clearLocked() {
	l.records, l.firstSize, l.size = store.Records{}, 0, 0
	l.changes++
}

func (l *log) applyLocked(change store.Records, size int) {
	l.records.Apply(change)
	if l.size == 0 {
		l.firstSize = size
	}
	l.size += size
	l.changes++
}

func (l *log) get(key string, options ...clientv3.OpOption) (found *clientv3.GetResponse, err error) {
	err = l.call(func(ctx context.Context, m *member) (err error) {
		found, err = m.Get(ctx, key, options...)
		return err
	})
	return found, err
}

// read gives the entries from first to last, as they were at a revision. Entries count from 1.
func (l *log) read(first, last uint64, revision int64) (entries [][]byte, err error) {
	if last == 0 || first > last {
		return nil, nil
	}
	start, end := l.partKey(first, 0), l.partKey(last+1, 0)
	for more := true; more; {
		page, err := l.get(start, clientv3.WithRange(end), clientv3.WithRev(revision), clientv3.WithLimit(pageSize))
		if err != nil {
			return nil, err
		}
		for _, kv := range page.Kvs {
			if string(kv.Key) == l.partKey(first+uint64(len(entries)), 0) {
				entries = append(entries, nil)
			}
			if len(entries) == 0 {
				return nil, errDamaged
			}
			entries[len(entries)-1] = append(entries[len(entries)-1], kv.Value...)
			start = string(kv.Key) + "\x00"
		}
		more = page.More
	}
	if uint64(len(entries)) != last-first+1 {
		return nil, errDamaged
	}
	return entries, nil
}

// write replaces the head, and does ops with that. It gives errFenced if the head has changed.
func (l *log) write(next head, ops ...clientv3.Op) error {
	next.Format, next.Beat, next.Write = store.FormatVersion, l.head.Beat+1, rand.Text()
	value, _ := json.Marshal(next) // Any head encodes.
	key := l.key("head")
	var result *clientv3.TxnResponse
	err := l.call(func(ctx context.Context, m *member) (err error) {
		unchanged := clientv3.Compare(clientv3.ModRevision(key), "=", l.revision)
		result, err = m.Txn(ctx).If(unchanged).Then(append(ops, clientv3.OpPut(key, string(value)))...).Else(clientv3.OpGet(key)).Commit()
		return err
	})
	if err != nil {
		return err
	}
	revision := result.Header.Revision
	if !result.Succeeded {
		// An earlier try may have been stored, and only its answer lost.
		found := result.Responses[0].GetResponseRange().Kvs
		if len(found) == 0 || !bytes.Equal(found[0].Value, value) {
			return errFenced
		}
		revision = found[0].ModRevision
	}
	l.head, l.revision = next, revision
	return nil
}

// commit stores a change. Once the log has grown to twice its first entry, it starts afresh.
func (l *log) commit(change store.Records, then state) error {
	next := l.head
	next.State = then
	if len(change) == 0 {
		return l.write(next)
	}
	if l.head.Last > 0 && l.size < max(minLogSize, 2*l.firstSize) {
		return l.append(change, next)
	}
	all := l.snapshot()
	all.Apply(change)
	return l.replace(all, next)
}

// replace starts the log afresh with these records.
func (l *log) replace(all store.Records, next head) error {
	next.First = l.head.Last + 1
	return l.append(all, next)
}

// append adds an entry, which counts only once the head has its number.
func (l *log) append(change store.Records, next head) error {
	data, err := encode(change)
	if err != nil {
		return err
	}
	next.Last = l.head.Last + 1
	parts := slices.Collect(slices.Chunk(data, partSize))
	last := len(parts) - 1
	put := func(i int) clientv3.Op { return clientv3.OpPut(l.partKey(next.Last, i), string(parts[i])) }
	for i := range last {
		if err := l.write(l.head, put(i)); err != nil {
			return err
		}
	}
	// A commit that broke off may have left more parts under this number.
	ops := []clientv3.Op{put(last), clientv3.OpDelete(l.partKey(next.Last, last+1), clientv3.WithRange(l.partKey(next.Last+1, 0)))}
	afresh := next.First == next.Last
	if afresh {
		ops = append(ops, clientv3.OpDelete(l.partKey(0, 0), clientv3.WithRange(l.partKey(next.First, 0))))
	}
	if err := l.write(next, ops...); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if afresh {
		l.clearLocked()
	}
	l.applyLocked(change, len(data))
	return nil
}

func encode(change store.Records) ([]byte, error) {
	var plain bytes.Buffer
	err := gob.NewEncoder(&plain).Encode(change)
	return s2.Encode(nil, plain.Bytes()), err
}

func decode(entry []byte) (change store.Records, err error) {
	plain, err := s2.Decode(nil, entry)
	if err != nil {
		return nil, err
	}
	err = gob.NewDecoder(bytes.NewReader(plain)).Decode(&change)
	return change, err
}
