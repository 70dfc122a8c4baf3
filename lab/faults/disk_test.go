//go:build real

package faults

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/lab/hall"
)

const (
	withCluster = hall.Settings + "cluster: {name: okd, base_domain: example.com}\nnetwork: {forwarders: 198.18.0.53}\n"
	storeDown   = `"level":"error".*no boot file or new lease`
	page        = "the router's page"
)

var nodeAddress = netip.MustParseAddr("10.16.0.5")

// newCluster has one node, with a reservation and a router for the balancer.
func newCluster(t *testing.T) *rig {
	r := newRig(t, withCluster, 1)
	r.must(r.site.Write(r.machines[0].ProfileFile(), "role: worker\nhostname: w0\nip: "+nodeAddress.String()+"\n"))
	l, err := r.hall.Host.ListenAt(netip.AddrPortFrom(nodeAddress, config.IngressHTTPPort))
	r.must(err)
	router := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page) })}
	go func() { _ = router.Serve(l) }()
	t.Cleanup(func() { router.Close() })
	return r
}

// servesTheCluster checks the reservation, DNS and the balancer, and gives the
// node's boot file.
func (r *rig) servesTheCluster() string {
	r.Helper()
	node, box := r.installer(r.machines[0]), hall.Box.Addr().String()
	file := r.bootFile(node.Machine)
	r.must(expect(node.Address == nodeAddress, "the node has %s", node.Address))

	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return r.hall.Host.Dial(ctx, network, box+":53")
	}}
	for name, want := range map[string]netip.Addr{"w0": nodeAddress, "api": hall.Box.Addr()} {
		got, err := resolver.LookupNetIP(r.ctx, "ip4", name+".okd.example.com.")
		r.must(err, expect(len(got) == 1 && got[0].Unmap() == want, "%s is %v", name, got))
	}
	_, body, err := node.ask(r.ctx, http.MethodGet, "http://"+box, nil)
	r.must(err, expect(string(body) == page, "the balancer gave %q", body))
	return file
}

// isDown checks all that holds while the store does not work. says is the cause
// and the way back.
func (r *rig) isDown(says string) {
	r.Helper()
	r.says(`"level":"error".*` + says + `.*no boot file or new lease`)
	file := r.servesTheCluster()
	r.must(expect(file == "", "the node is offered %s", file))
	_, script, err := r.installer(r.machines[0]).ask(r.ctx, http.MethodGet, scriptURL(r.machines[0]), nil)
	r.must(err, expect(string(script) == boot.DiskScript, "the node's script is %s", script))

	// The dashboard's address needs no room on the disk.
	r.eventually(func() error {
		status, err := r.status()
		return errors.Join(err, expect(slices.ContainsFunc(status.Problems, func(p site.Problem) bool {
			return regexp.MustCompile(says).MatchString(p.Message)
		}), "the status has %v", status.Problems))
	})

	r.hall.Patience = 200 * time.Millisecond
	_, err = r.stranger().Lease(r.ctx, hall.Firmware)
	r.hall.Patience = patience
	r.must(expect(err != nil, "a new machine got a lease"))
}

func (r *rig) isUp() {
	r.Helper()
	r.offersToBoot(r.stranger())
	r.must(expect(r.servesTheCluster() != "", "the node is offered no boot file"))
	r.eventually(func() error {
		status, err := r.admin.Status(r.ctx)
		return errors.Join(err, expect(len(status.Problems) == 0, "the status has %v", status.Problems))
	})
}

func TestADiskThatTakesNoWrite(t *testing.T) {
	type disk struct {
		cause string
		// mount gives a switch for the fault.
		mount func(*rig) func(on bool)
	}
	full := disk{"no space left on device", func(r *rig) func(bool) {
		r.must(syscall.Mount("state", r.path("state"), "tmpfs", 0, "size=1m,mode=700"))
		return func(on bool) {
			if filler := r.path("state/filler"); on {
				err := os.WriteFile(filler, make([]byte, 2<<20), 0o600)
				r.must(expect(errors.Is(err, syscall.ENOSPC), "filling the disk: got %v", err))
			} else {
				r.must(os.Remove(filler))
			}
		}
	}}
	// Only a filesystem itself can turn read-only under a file that is open for writing.
	readOnly := disk{"read-only file system", func(r *rig) func(bool) {
		r.mountVolatile()
		return func(on bool) { r.disk.Refuse(map[bool]syscall.Errno{true: syscall.EROFS}[on]) }
	}}
	const wayBack = ".*free some space, or mend the disk.*goes on by itself"

	for name, d := range map[string]disk{"full": full, "read-only": readOnly} {
		t.Run(name+" at the first start", func(t *testing.T) {
			r := newCluster(t)
			fail := d.mount(r)
			fail(true)
			r.start(r.site.Command("serve")...)
			r.isDown(d.cause + wayBack)
			fail(false)
			r.isUp()
		})
		t.Run(name+" while serving and at the next start", func(t *testing.T) {
			r := newCluster(t)
			fail := d.mount(r)
			r.serve()
			first := r.stranger()
			r.offersToBoot(first)
			address := first.Address
			for _, restart := range []bool{false, true} {
				if fail(true); restart {
					r.kill()
					r.start(r.site.Command("serve")...)
				}
				r.keepWriting()
				r.isDown(d.cause + wayBack)
				fail(false)
				r.isUp()
			}
			r.offersToBoot(first)
			r.must(expect(first.Address == address, "the lease of %s is lost", address))
		})
	}
}

// keepWriting brings new machines until a commit fails: a database first uses up
// the pages that it has.
func (r *rig) keepWriting() {
	r.hall.Patience = 200 * time.Millisecond
	defer func() { r.hall.Patience = patience }()
	r.eventually(func() error {
		_, _ = r.stranger().Lease(r.ctx, hall.Firmware)
		return expect(r.bootd.Count(storeDown) > 0, "the store still works")
	})
}

func TestADamagedStore(t *testing.T) {
	const wayBack = "bootd.db: .*restore it or move it away"
	for name, damage := range map[string]func([]byte) []byte{
		"emptied":   func([]byte) []byte { return nil },
		"truncated": func(data []byte) []byte { return data[:2*os.Getpagesize()+100] },
		"corrupted": func(data []byte) []byte {
			return bytes.ReplaceAll(data, []byte(`"mac":"52:`), []byte(`"mac":"56:`))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newCluster(t)
			r.serve()
			r.isUp()
			// Damage in the middle of a commit would be part damage and part commit.
			r.awaitIdle()
			good, err := os.ReadFile(r.database())
			r.must(err, os.WriteFile(r.database(), damage(good), 0o600))
			r.isDown(wayBack + ", and restart bootd")
			r.kill()
			r.start(r.site.Command("serve")...)
			r.isDown(wayBack + ", and bootd goes on by itself")
			kept, err := os.ReadFile(r.database())
			r.must(err, expect(bytes.Equal(kept, damage(good)), "the damaged file was changed"))

			r.must(os.Rename(r.database(), r.path("damaged.db")))
			r.says("the store works again")
			r.isUp()
		})
	}
}

// awaitIdle waits until the database has been left alone for longer than
// anything is written behind.
func (r *rig) awaitIdle() {
	r.eventually(func() error {
		info, err := os.Stat(r.database())
		r.must(err)
		return expect(time.Since(info.ModTime()) > 2500*time.Millisecond, "bootd keeps writing")
	})
}

func TestANewerStoreIsRefusedUntouched(t *testing.T) {
	r := newCluster(t)
	db, err := bbolt.Open(r.database(), 0o600, nil)
	r.must(err)
	r.must(db.Update(func(tx *bbolt.Tx) error {
		meta, err := tx.CreateBucket([]byte("meta"))
		r.must(err)
		return meta.Put([]byte("format"), []byte(strconv.Itoa(store.FormatVersion+1)))
	}), db.Close())
	before, err := os.ReadFile(r.database())
	r.must(err)

	r.start(r.site.Command("serve")...)
	r.says("a newer bootd wrote it.*upgrade bootd")
	status, _, err := r.bootd.Wait(r.ctx)
	after, _ := os.ReadFile(r.database())
	r.must(err, expect(status == 1, "the status is %d", status), expect(bytes.Equal(before, after), "the file was changed"))
}
