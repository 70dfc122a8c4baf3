package answer

import (
	"context"
	"crypto/rand"
	"crypto/sha512"
	"errors"
	"fmt"
	nethttp "net/http"
	"net/netip"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/http"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/rootfs"
)

var (
	errBadSecret = &http.Refusal{Status: nethttp.StatusNotFound, Reason: "bootd did not give out this URL, or has lost its key since"}
	errFinished  = &http.Refusal{Status: nethttp.StatusGone, Reason: "this install is over"}
	errNotSealed = &http.Refusal{Status: nethttp.StatusConflict, Reason: "this install has proven no TPM, so its config is at config.ign"}
	errNoGoAhead = errors.New("this install has no go-ahead yet")
)

func (a *Answers) installURL(secret string) string { return a.URL() + "/install/" + secret }

func (a *Answers) open(secret string) (claim, error) {
	a.asked.Add(1)
	key, err := a.Store.Key()
	if err != nil {
		return claim{}, err
	}
	c, ok := verify(key, secret)
	if !ok {
		return c, errBadSecret
	}
	return c, nil
}

// hostOf gives the host of an install, which may be over.
func (a *Answers) hostOf(secret string) (fleet.View, claim, error) {
	c, err := a.open(secret)
	if err != nil {
		return fleet.View{}, c, err
	}
	view, err := a.Fleet.Host(c.MAC)
	return view, c, conflict(err)
}

// running gives the host of an install that is not over.
func (a *Answers) running(secret string) (fleet.View, claim, error) {
	c, err := a.open(secret)
	if err != nil {
		return fleet.View{}, c, err
	}
	view, err := a.Fleet.Host(c.MAC)
	if err != nil || view.Host.Finished(c.Ticket) {
		return view, c, errFinished
	}
	return view, c, nil
}

// LiveConfig answers a stale ticket too. Ignition would stop dead at a 4xx,
// while the guard that it starts takes its refusal and reboots.
func (h HTTP) LiveConfig(secret string, client netip.Addr) ([]byte, error) {
	view, c, err := h.running(secret)
	if err != nil {
		return nil, err
	}
	sum, err := h.agentSum(c.arch())
	if err != nil {
		return nil, err
	}
	from, err := h.installerAt(view, client, "its live config")
	if err != nil {
		return nil, err
	}
	h.locate(view, from)
	h.Fleet.Note(c.MAC, timeline.KindLive, "the installer fetched its live config")
	return rootfs.LiveConfig(rootfs.Live{
		InstallURL: h.installURL(secret), SSHKeys: h.config().SSHKeys,
		AgentURL: h.URL() + agentPrefix + string(c.arch()), AgentSHA512: sum,
		InPlace: view.Site.BootstrapsInPlace(view.Profile), Hostname: view.Hostname,
	})
}

// agentSum hashes each agent once, as that would be most of the work of a storm.
func (a *Answers) agentSum(arch boot.Arch) ([sha512.Size]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if sum, ok := a.agentSums[arch]; ok {
		return sum, nil
	}
	agent, err := a.Agent(arch)
	if err != nil {
		return [sha512.Size]byte{}, err
	}
	if a.agentSums == nil {
		a.agentSums = map[boot.Arch][sha512.Size]byte{}
	}
	a.agentSums[arch] = sha512.Sum512(agent)
	return a.agentSums[arch], nil
}

// HostConfig implements http.Backend.
func (h HTTP) HostConfig(secret string, client netip.Addr) ([]byte, error) {
	return h.frozenConfig(secret, client, false)
}

// SealedConfig implements http.Backend.
func (h HTTP) SealedConfig(secret string, client netip.Addr) ([]byte, error) {
	return h.frozenConfig(secret, client, true)
}

// frozenConfig gives the config of a go-ahead. It is to be had sealed if the guard has
// proven a TPM, and plain if not, but never both ways.
func (h HTTP) frozenConfig(secret string, client netip.Addr, sealed bool) ([]byte, error) {
	view, c, err := h.running(secret)
	if err != nil {
		return nil, err
	}
	if err := h.checkWriter(view, client, "its Ignition config"); err != nil {
		return nil, err
	}
	config := view.Host.Config(c.Ticket)
	if config == nil {
		return nil, errNoGoAhead
	}
	config, err = h.decryptConfig(config)
	if err != nil {
		return nil, err
	}
	write := view.Host.Write
	switch {
	case write.TPM == "" && sealed:
		return nil, errNotSealed
	case write.TPM == "":
		h.Fleet.Note(c.MAC, timeline.KindConfig, "the installer fetched the host's Ignition config")
		return config, nil
	case !sealed:
		return nil, http.ErrSealed
	}
	shared, err := h.tpmSecret(c, write.TPM, write.BootID)
	if err != nil {
		return nil, err
	}
	h.Fleet.Note(c.MAC, timeline.KindConfig, "the installer fetched the host's Ignition config, sealed to its TPM")
	return shared.Seal(config), nil
}

// Guard implements http.Backend.
func (h HTTP) Guard(ctx context.Context, secret string, client netip.Addr, inv *inventory.Inventory, proof http.Proof) (inventory.GoAhead, error) {
	h.count("http", "guard")
	view, c, err := h.hostOf(secret)
	if err != nil {
		return inventory.GoAhead{}, err
	}
	out, err := h.askFleet(ctx, view, c, client, inv, proof, false)
	if err != nil {
		return inventory.GoAhead{}, err
	}
	return *out.GoAhead, nil
}

// askFleet puts a guard's question, once it is known to come from the host's machine.
func (h HTTP) askFleet(ctx context.Context, view fleet.View, c claim, client netip.Addr, inv *inventory.Inventory, proof http.Proof, early bool) (host.Outcome, error) {
	from, err := h.installerAt(view, client, "a go-ahead")
	if err != nil {
		return host.Outcome{}, err
	}
	if err := h.verifyProof(c, inv.TPMFingerprint(), inv.BootID, proof); err != nil {
		return host.Outcome{}, h.deny(view.MAC(), client, "a go-ahead", err)
	}
	question := host.Guard{Ticket: c.Ticket, From: from, Inventory: inv, Early: early, InstallID: rand.Text(), Config: h.hostConfig(view, c, inv)}
	out, err := h.Fleet.Send(ctx, c.MAC, fleet.Guard{Guard: question, Arch: c.arch()})
	if err != nil {
		return out, conflict(err)
	}
	// A guard that has passed shows where the machine is, even if its address is a new one without a tie.
	if len(view.Leased) == 0 {
		h.IPAM.Locate(view.MACs, client)
	}
	return out, nil
}

// Unreadable implements http.Backend.
func (h HTTP) Unreadable(secret string, client netip.Addr, why error) {
	view, c, err := h.running(secret)
	if err == nil {
		_, err = h.installerAt(view, client, "a go-ahead")
	}
	if err == nil {
		h.Fleet.Note(c.MAC, timeline.KindGuard, fmt.Sprintf("refused: %.300v", why))
	}
}

// Result implements http.Backend.
func (h HTTP) Result(ctx context.Context, secret string, client netip.Addr, result inventory.Result, proof http.Proof) error {
	view, c, err := h.hostOf(secret)
	if err != nil {
		return err
	}
	if err := h.checkWriter(view, client, "the end of its install"); err != nil {
		return err
	}
	var write host.Write
	if view.Host.Write != nil && !view.Host.Finished(c.Ticket) {
		write = *view.Host.Write
	}
	if err := h.verifyProof(c, write.TPM, write.BootID, proof); err != nil {
		return h.deny(view.MAC(), client, "the end of its install", err)
	}
	// The installer's own errors may quote its config's URL.
	result.Error = strings.ReplaceAll(result.Error, secret, "SECRET")
	_, err = h.Fleet.Send(ctx, c.MAC, host.Report{Ticket: c.Ticket, Result: result, TPM: write.TPM})
	return conflict(err)
}

func conflict(err error) error {
	if _, refused := errors.AsType[*fleet.RefusedError](err); refused || errors.Is(err, fleet.ErrNoHost) {
		return &http.Refusal{Status: nethttp.StatusConflict, Reason: err.Error()}
	}
	return err
}
