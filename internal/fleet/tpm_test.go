package fleet_test

import (
	"testing"

	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/coretest"
)

func withTPM(s *coretest.Site, key string) *coretest.Machine {
	m := s.Machine(1)
	m.Hardware.TPM, m.Hardware.TPMKey = "2.0", []byte(key)
	return m
}

func trust(s *coretest.Site, m *coretest.Machine) error {
	_, err := s.Fleet.Send(s.Context(), m.MAC, host.Trust{Changes: m.View().Changes})
	return err
}

func TestAnotherTPMHoldsTheHostUntilItsOwnIsBack(t *testing.T) {
	s := coretest.New(t, coretest.Server)
	m, impostor, without := withTPM(s, "own"), withTPM(s, "other"), s.Machine(1)
	s.Must(m.Discover())
	m.SetProfile("role: worker\nhostname: w1\n")

	if impostor.Install() == nil {
		t.Fatal("a machine with another TPM got a go-ahead")
	}
	s.Restart()
	m.Is("held worker w1 -", impostor.Hardware.TPMFingerprint(), "bootd trust")

	without.Hardware.Disks[0].Contents, without.Hardware.Disks[0].Stamp = inventory.CoreOS, &inventory.Stamp{InstallID: "forged"}
	if without.Discover() == nil || without.Install() == nil {
		t.Fatal("a machine without a TPM was taken for the host")
	}
	m.Is("held worker w1 -", "missing or has failed")

	s.Must(m.Discover())
	s.Must(m.Install())
	if v := m.View(); v.Host.Identified() != "tpm" || v.Reason() != "" {
		t.Errorf("it was identified by %q: %s", v.Host.Identified(), v.Reason())
	}
}

func TestTheOperatorTrustsOnlyTheTPMThatWasShown(t *testing.T) {
	s := coretest.New(t, coretest.Server)
	m := withTPM(s, "old")
	s.Must(m.Discover())
	m.SetProfile("role: worker\nhostname: w1\n")
	if trust(s, m) == nil {
		t.Error("there was something to trust")
	}

	m.Hardware.TPMKey = []byte("new")
	_ = m.Discover()
	shown := m.View().Changes
	_ = withTPM(s, "other").Discover()
	if _, err := s.Fleet.Send(s.Context(), m.MAC, host.Trust{Changes: shown}); err == nil {
		t.Fatal("a key that the operator has not seen was trusted")
	}
	_ = m.Discover()
	s.Must(trust(s, m))
	s.Must(m.Install())

	s.LoseDatabase()
	if withTPM(s, "old").Discover() == nil {
		t.Error("the pin was lost with the database")
	}
}

func TestDealingWithASecondClaimantDoesNotTrustItsTPM(t *testing.T) {
	for _, inProfile := range []bool{false, true} {
		s := coretest.New(t, coretest.Server)
		m, impostor := withTPM(s, "own"), withTPM(s, "other")
		own, profile := m.Hardware.TPMFingerprint(), "role: worker\nhostname: w1\n"
		if inProfile {
			profile += "tpm_key: " + own + "\n"
		}
		m.SetProfile(profile)
		s.Must(m.Install())
		if impostor.Discover() == nil || m.View().Host.Claimant == "" {
			t.Fatal("the second machine was not noticed")
		}
		s.Must(trust(s, m))
		if h := m.View().Host; h.Claimant != "" || h.Pins.TPM.Known != own {
			t.Errorf("the claimant is %q, and the pin %+v", h.Claimant, h.Pins.TPM)
		}
		s.Must(m.Discover())
		if reason := m.View().Reason(); reason != "" {
			t.Errorf("with its own machine back, the reason is %q", reason)
		}
	}
}

func TestAProfilePinsATPMBeforeTheFirstBoot(t *testing.T) {
	s := coretest.New(t, coretest.Server)
	m, first := withTPM(s, "own"), withTPM(s, "other")
	m.SetProfile("role: worker\nhostname: w1\nwaive: [tpm]\ntpm_key: " + m.Hardware.TPMFingerprint() + "\n")
	if first.Install() == nil || trust(s, m) == nil {
		t.Fatal("the profile's key gave way")
	}
	m.Is("held worker w1 -", "change `tpm_key`")
	s.Must(m.Install())
}

func TestAFailingTPMHoldsUntilItIsWaived(t *testing.T) {
	s := coretest.New(t, coretest.Server)
	m := withTPM(s, "own")
	s.Must(m.Discover())
	m.SetProfile("role: worker\nhostname: w1\n")
	m.Hardware.TPMKey, m.Hardware.TPMError = nil, "self-test failed"
	_ = m.Discover()
	s.Must(trust(s, m))
	s.Must(m.Discover())
	m.Is("held worker w1 -", "self-test failed", "waive: [tpm]")
	m.SetProfile("role: worker\nhostname: w1\nwaive: [tpm]\n")
	s.Must(m.Install())
}

// Discovery reads the key, and only the guard has the TPM use it.
func TestATPMThatFailsOnlyInTheInstallerMakesNoLoop(t *testing.T) {
	s := coretest.New(t, coretest.Server)
	m, installer := withTPM(s, "own"), s.Machine(1)
	installer.Hardware.TPMError = "cannot activate the credential"
	m.SetProfile("role: worker\nhostname: w1\n")
	for range 2 {
		s.Must(m.Discover())
		if installer.Install() == nil {
			t.Fatal("it got a go-ahead")
		}
	}
	s.Must(m.Discover())
	m.Is("held worker w1 -", "the installer sees other hardware", "has failed (cannot activate the credential)", "waive: [tpm]")
	m.SetProfile("role: worker\nhostname: w1\nwaive: [tpm]\n")
	s.Must(installer.Install())
}

// With the waiver no pin refuses another key, so the write itself must.
func TestAWriteStaysWithItsTPM(t *testing.T) {
	s := coretest.New(t, coretest.Server)
	m := withTPM(s, "own")
	m.SetProfile("role: worker\nhostname: w1\nwaive: [tpm]\n")
	report, err := m.Begin()
	s.Must(err)
	v := m.View()
	for _, key := range []string{"other", "", "own"} {
		inv := *v.Host.Inventory
		inv.TPMKey = []byte(key)
		again := host.Guard{Ticket: report.Ticket, From: host.Client{Address: v.Host.Write.Address, Tie: host.ByLease}, Inventory: &inv}
		if _, err := s.Fleet.Send(s.Context(), m.MAC, fleet.Guard{Guard: again, Arch: v.Arch}); (err == nil) != (key == "own") {
			t.Errorf("the same boot with the key %q got %v", key, err)
		}
	}
	report.TPM = ""
	if _, err := s.Fleet.Send(s.Context(), m.MAC, report); err == nil {
		t.Error("a result that no TPM has proven was taken")
	}
}
