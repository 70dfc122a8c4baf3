// Package timeline keeps what each machine did, and tells from that where it is
// stuck. Nothing is decided by it.
package timeline

import (
	"slices"
	"strings"
	"time"
)

const (
	// MaxEntries is how many entries a timeline keeps.
	MaxEntries = 200
	// maxEntryBytes also bounds the serial numbers and IDs that an entry quotes.
	maxEntryBytes = 4096
)

// Kind is the sort of thing that a timeline entry tells of.
type Kind string

// What bootd saw on the wire, in the order of a boot.
const (
	KindOffer     Kind = "offer"
	KindIgnored   Kind = "ignored"
	KindToDisk    Kind = "to-disk"
	KindNoLoader  Kind = "no-loader"
	KindNoLease   Kind = "no-lease"
	KindLease     Kind = "lease"
	KindSystem    Kind = "system"
	KindLoader    Kind = "loader"
	KindSigned    Kind = "signed-loader"
	KindIPXE      Kind = "ipxe"
	KindScript    Kind = "script"
	KindNoScript  Kind = "no-script"
	KindDenied    Kind = "denied"
	KindKernel    Kind = "kernel"
	KindInitrd    Kind = "initrd"
	KindRootfs    Kind = "rootfs"
	KindKickstart Kind = "kickstart"
	KindLive      Kind = "live-config"
	KindAgent     Kind = "agent"
	KindAnnounce  Kind = "announce"
	KindConfig    Kind = "config"
)

// What bootd learned, decided or was told.
const (
	KindInventory Kind = "inventory"
	KindHardware  Kind = "hardware"
	KindIdentity  Kind = "identity"
	KindPower     Kind = "power"
	KindOff       Kind = "off"
	KindScrape    Kind = "scrape-failed"
	KindReboot    Kind = "reboot"
	KindGuard     Kind = "guard"
	KindBootstrap Kind = "bootstrap"
	KindGoAhead   Kind = "go-ahead"
	KindResult    Kind = "result"
	KindErase     Kind = "erase"
	KindInstalled Kind = "installed"
	KindJoined    Kind = "joined"
	KindOrder     Kind = "order"
)

// What became of a host's node after it had joined.
const (
	KindNodeNotReady Kind = "node-not-ready"
	KindNodeGone     Kind = "node-gone"
	KindNodeReady    Kind = "node-ready"
)

// Entry is one line of a timeline.
type Entry struct {
	Time time.Time `json:"time"`
	Kind Kind      `json:"kind"`
	Text string    `json:"text"`
	// Repeats counts how often the same happened again, from First to Time.
	Repeats int       `json:"repeats,omitempty"`
	First   time.Time `json:"first,omitzero"`
}

// Entries is a host's recent history, oldest first.
type Entries []Entry

// Add gives the timeline with one more entry, and leaves t as it was.
func (t Entries) Add(e Entry) Entries {
	if len(e.Text) > maxEntryBytes {
		e.Text = strings.ToValidUTF8(e.Text[:maxEntryBytes], "") + "…"
	}
	if last := len(t) - 1; last >= 0 && t[last].absorbs(e) {
		e.Repeats, e.First, t = t[last].Repeats+1, t[last].began(), t[:last]
	}
	return slices.Concat(t[max(0, len(t)+1-MaxEntries):], Entries{e})
}

// Heard reports whether the machine has asked for anything on the network. Every
// boot starts with one of these kinds, whichever server gives it its address.
func (t Entries) Heard() bool {
	first := []Kind{KindOffer, KindIgnored, KindToDisk, KindNoLoader, KindNoLease, KindLease, KindSystem, KindLoader, KindSigned, KindIPXE, KindScript, KindNoScript, KindAnnounce}
	return slices.ContainsFunc(t, func(e Entry) bool { return slices.Contains(first, e.Kind) })
}

func (e Entry) began() time.Time {
	if e.Repeats > 0 {
		return e.First
	}
	return e.Time
}

// absorbs keeps an installed host's boots apart, since they are counted.
func (e Entry) absorbs(next Entry) bool {
	return e.Kind == next.Kind && e.Text == next.Text && (e.Kind != KindToDisk || next.Time.Sub(e.began()) < pxeRound)
}
