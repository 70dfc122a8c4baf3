package main

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/tinkerbell/ipxedust/binary"

	"github.com/bootd/bootd/lab"
)

// A track is one machine on one network, where two boxes take turns to serve it.
type track struct {
	network  *lab.Network
	machine  *lab.Machine
	bootd    *lab.Bootd
	stock    *lab.Host
	tftpRoot string
	close    func()
}

func newTrack(l *lab.Lab) (t track, err error) {
	if t.network, err = l.Network(); err != nil {
		return t, err
	}
	t.machine, err = l.Machine(lab.Hardware{
		Firmware: lab.UEFI, Serial: "BENCH", CPUs: 1, MemoryMiB: 1024,
		NICs: []lab.NIC{{MAC: "52:54:00:aa:bb:01", Network: t.network}},
	})
	if err != nil {
		return t, err
	}
	box, err := l.Host(t.network, netip.MustParsePrefix("192.0.2.1/24"))
	if err != nil {
		return t, err
	}
	if t.bootd, err = box.Bootd("dhcp: {mode: server, range: 192.0.2.100-192.0.2.149}"); err != nil {
		return t, err
	}
	if t.stock, err = l.Host(t.network, netip.MustParsePrefix("192.0.2.2/24")); err != nil {
		return t, err
	}
	listener, err := t.stock.ListenTCP(80)
	if err != nil {
		return t, err
	}
	if t.tftpRoot, err = os.MkdirTemp("", "bootd-bench-"); err != nil {
		return t, errors.Join(err, listener.Close())
	}
	// The clock stops at the request, so the answer does not matter.
	web := &http.Server{Handler: http.NotFoundHandler(), ReadHeaderTimeout: time.Minute}
	go web.Serve(listener) //nolint:errcheck // it ends when it is closed
	t.close = func() {
		web.Close()
		os.RemoveAll(t.tftpRoot)
	}
	return t, os.WriteFile(filepath.Join(t.tftpRoot, "ipxe.efi"), binary.IpxeEFI, 0o644)
}

func (t track) timeStock(ctx context.Context) (time.Duration, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	_, err := t.stock.Dnsmasq(ctx, netip.MustParseAddr("192.0.2.150"), netip.MustParseAddr("192.0.2.199"),
		"enable-tftp", "tftp-root="+t.tftpRoot, "dhcp-userclass=set:ipxe,Tinkerbell",
		"dhcp-boot=tag:!ipxe,ipxe.efi", "dhcp-boot=tag:ipxe,http://192.0.2.2/boot.ipxe")
	if err != nil {
		return 0, err
	}
	return t.timeBoot(ctx)
}

func (t track) timeBootd(ctx context.Context) (time.Duration, error) {
	if err := t.bootd.Serve(ctx); err != nil {
		return 0, err
	}
	took, err := t.timeBoot(ctx)
	return took, errors.Join(err, t.bootd.Stop(ctx))
}

// timeBoot reads both moments off the wire, so that one clock judges both chains.
func (t track) timeBoot(ctx context.Context) (time.Duration, error) {
	capture, err := t.network.Capture()
	if err != nil {
		return 0, err
	}
	defer capture.Close()
	if err := t.machine.PowerOn(); err != nil {
		return 0, err
	}
	defer t.machine.PowerOff()
	start, err := capture.Await(ctx, holds("PXEClient:Arch"))
	if err != nil {
		return 0, err
	}
	end, err := capture.Await(ctx, holds("/boot.ipxe HTTP/1.1"))
	return end.Sub(start), err
}

func holds(text string) func(frame []byte) bool {
	return func(frame []byte) bool { return bytes.Contains(frame, []byte(text)) }
}
