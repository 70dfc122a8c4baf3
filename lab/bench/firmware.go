package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/tinkerbell/ipxedust/binary"

	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/image"
)

// firmware times a UEFI machine from its first DHCP packet to the request for its
// script, with bootd and with dnsmasq and the stock loader.
func firmware(t *track) (err error) {
	const target = 0.5
	images, err := image.Build(t.ctx)
	if err != nil {
		return err
	}
	l, err := lab.New(images)
	if err != nil {
		return err
	}
	defer func() { err = closeLab(l, err) }()
	c, err := newCourse(l)
	if err != nil {
		return err
	}
	defer c.close()
	var stockAcks, bootdAcks int
	fmt.Println("Seconds from a UEFI machine's first DISCOVER to the request for its script:")
	for _, kind := range []struct {
		name string
		mute bool
	}{{"no IPv6 router", true}, {"an IPv6 router answers", false}} {
		c.network.MuteIPv6.Store(kind.mute)
		var stock, bootd []float64
		for range t.rounds {
			a, err := c.timeStock(t.ctx)
			if err != nil {
				return err
			}
			b, err := c.timeBootd(t.ctx)
			if err != nil {
				return err
			}
			stock, bootd = append(stock, a.took.Seconds()), append(bootd, b.took.Seconds())
			stockAcks, bootdAcks = a.acks, b.acks
		}
		ratio := median(bootd) / median(stock)
		fmt.Printf("  %-24s stock %s  bootd %s  ratio %.2f  at most %g: %s\n", kind.name, spread(stock), spread(bootd), ratio, target, verdict(ratio <= target))
	}
	fmt.Printf("TFTP acknowledgements for the loader: stock %d, bootd %d\n", stockAcks, bootdAcks)
	return nil
}

// A course is one machine on one network, where two boxes take turns to serve it.
type course struct {
	network  *lab.Network
	machine  *lab.Machine
	bootd    *lab.Bootd
	stock    *lab.Host
	tftpRoot string
	close    func()
}

// A lap is one boot, as far as the request for the script.
type lap struct {
	took time.Duration
	// acks counts the TFTP blocks that were acknowledged: with windows, the last of each.
	acks int
}

func newCourse(l *lab.Lab) (c course, err error) {
	if c.network, err = l.Network(); err != nil {
		return c, err
	}
	c.machine, err = l.Machine(lab.Hardware{
		Firmware: lab.UEFI, Serial: "BENCH", CPUs: 1, MemoryMiB: 1024,
		NICs: []lab.NIC{{MAC: "52:54:00:aa:bb:01", Network: c.network}},
	})
	if err != nil {
		return c, err
	}
	box, err := l.Host(c.network, netip.MustParsePrefix("198.18.0.1/24"))
	if err != nil {
		return c, err
	}
	if c.bootd, err = box.Bootd("dhcp: {mode: server, range: 198.18.0.100-198.18.0.149}"); err != nil {
		return c, err
	}
	if c.stock, err = l.Host(c.network, netip.MustParsePrefix("198.18.0.2/24")); err != nil {
		return c, err
	}
	listener, err := c.stock.ListenTCP(80)
	if err != nil {
		return c, err
	}
	if c.tftpRoot, err = os.MkdirTemp("", "bootd-bench-"); err != nil {
		return c, errors.Join(err, listener.Close())
	}
	// The clock stops at the request, so the answer does not matter.
	web := &http.Server{Handler: http.NotFoundHandler(), ReadHeaderTimeout: time.Minute}
	go web.Serve(listener) //nolint:errcheck // it ends when it is closed
	c.close = func() {
		web.Close()
		os.RemoveAll(c.tftpRoot)
	}
	return c, os.WriteFile(filepath.Join(c.tftpRoot, "ipxe.efi"), binary.IpxeEFI, 0o644)
}

func (c course) timeStock(ctx context.Context) (lap, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	_, err := c.stock.Dnsmasq(ctx, netip.MustParseAddr("198.18.0.150"), netip.MustParseAddr("198.18.0.199"),
		"enable-tftp", "tftp-root="+c.tftpRoot, "dhcp-userclass=set:ipxe,Tinkerbell",
		"dhcp-boot=tag:!ipxe,ipxe.efi", "dhcp-boot=tag:ipxe,http://198.18.0.2/boot.ipxe")
	if err != nil {
		return lap{}, err
	}
	return c.timeBoot(ctx)
}

func (c course) timeBootd(ctx context.Context) (lap, error) {
	if err := c.bootd.Serve(ctx); err != nil {
		return lap{}, err
	}
	result, err := c.timeBoot(ctx)
	return result, errors.Join(err, c.bootd.Stop(ctx))
}

// timeBoot reads both moments off the wire, so that one clock judges both chains.
func (c course) timeBoot(ctx context.Context) (lap, error) {
	capture, err := c.network.Capture()
	if err != nil {
		return lap{}, err
	}
	defer capture.Close()
	if err := c.machine.PowerOn(); err != nil {
		return lap{}, err
	}
	defer c.machine.PowerOff()
	start, err := capture.Await(ctx, holds("PXEClient:Arch"))
	if err != nil {
		return lap{}, err
	}
	acknowledged := map[string]bool{}
	end, err := capture.Await(ctx, func(frame []byte) bool {
		if block, ok := tftpAck(frame); ok {
			acknowledged[block] = true
		}
		return holds("/boot.ipxe HTTP/1.1")(frame)
	})
	return lap{end.Sub(start), len(acknowledged)}, err
}

// tftpAck gives the two bytes of the block number that a frame acknowledges.
func tftpAck(frame []byte) (block string, ok bool) {
	// A frame of UDP over IPv4 has its length at this offset, then a checksum, then the data.
	const udpLength = 14 + 20 + 4
	if len(frame) < udpLength+8 {
		return "", false
	}
	udp := string(frame[udpLength:][:8])
	return udp[6:], udp[:2] == "\x00\x0c" && udp[4:6] == "\x00\x04"
}

func holds(text string) func(frame []byte) bool {
	return func(frame []byte) bool { return bytes.Contains(frame, []byte(text)) }
}
