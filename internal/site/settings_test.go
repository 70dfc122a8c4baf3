package site

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheFirstHalfOfASaveIsNotTakenIn(t *testing.T) {
	dir := t.TempDir()
	write := func(text string) {
		if err := os.WriteFile(filepath.Join(dir, "bootd.yaml"), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	write("interface: lo\ninstall: {reboot: manual}\n")
	s := ReadSettings(dir)
	write("interface: lo\n")
	if !s.Saving() {
		t.Error("the save does not show before a poll")
	}
	s = s.Poll()
	write("interface: lo\ninstall: {reboot: manual, checks: warn}\n")
	for !s.Config.Install.WarnOnly {
		if s.Fault != nil || !s.Config.Install.ManualReboot || !s.Saving() {
			t.Fatalf("the settings are %+v, with %v", s.Config.Install, s.Fault)
		}
		s = s.Poll()
	}
}
