package answer

import (
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
)

func TestKernelArgsOfTheSiteAndThenTheProfile(t *testing.T) {
	r := newRig(t)
	r.write("bootd.yaml", siteFiles["bootd.yaml"]+"kernel_args: nomodeset\n")
	const profile = "profiles/02-00-00-00-00-01.yaml"
	r.write(profile, siteFiles[profile]+"kernel_args: memmap=4G$8G\n")
	r.crash()
	r.Builtin = &Builtin{tried: make(chan struct{}), built: builtinImage{dir: "builtin/x", arch: boot.AMD64}}
	close(r.Builtin.tried)

	discovery, err := HTTP{r.Answers}.Script(strangerMAC, "", linkAddress(strangerMAC))
	if !strings.Contains(discovery, " nomodeset || ") {
		t.Errorf("discovery: %v\n%s", err, discovery)
	}
	address := r.address(reservedMAC)
	installer, err := HTTP{r.Answers}.Script(reservedMAC, "", address)
	if !strings.Contains(installer, "/live.ign nomodeset memmap=4G$8G || ") {
		t.Errorf("the installer by iPXE: %v\n%s", err, installer)
	}
	installer, err = r.tftp("hosts/02:00:00:00:00:01/x86_64.cfg", address)
	if !strings.Contains(installer, "/live.ign' 'nomodeset' 'memmap=4G$8G'\n") {
		t.Errorf("the installer by GRUB: %v\n%s", err, installer)
	}
}
