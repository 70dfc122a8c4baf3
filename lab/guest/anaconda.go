package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

const kickstartPath = "/etc/ks.cfg"

var mainImage = regexp.MustCompile(`(?m)^\[stage2\]\n(?:[^\[].*\n)*?mainimage *= *(\S+)`)

// anacondaInit is the installer's initramfs.
func anacondaInit() error {
	args, err := startInit("loop", "squashfs", "overlay")
	if err != nil {
		return err
	}
	address, err := startNetwork(args)
	if err != nil {
		return err
	}
	say("anaconda: address=%s", address)
	if !args.has("inst.ks") || !args.has("inst.stage2") {
		return errors.New("without inst.ks and inst.stage2, Anaconda waits for a person")
	}
	if err := curlFile(args.get("inst.ks"), kickstartPath); err != nil {
		return err
	}
	if err := fetchStage2(strings.TrimSuffix(args.get("inst.stage2"), "/")); err != nil {
		return err
	}
	if err := shell(`
mkdir /lower /changes
losetup -r /dev/loop0 /install.img
mount -t squashfs -o ro /dev/loop0 /lower
mount -t tmpfs tmpfs /changes
mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/lower,upperdir=/changes/upper,workdir=/changes/work overlay /sysroot
cp "$1" /etc/resolv.conf /sysroot/etc`, kickstartPath); err != nil {
		return err
	}
	return startSystemd()
}

func fetchStage2(tree string) error {
	image := "images/install.img"
	var treeinfo strings.Builder
	if curl(tree+"/.treeinfo", &treeinfo) == nil {
		if match := mainImage.FindStringSubmatch(treeinfo.String()); match != nil {
			image = match[1]
		}
	}
	if err := curlFile(tree+"/"+image, "/install.img"); err != nil {
		return err
	}
	// Anaconda would unpack these over itself, and a 503 would delay it.
	for _, extra := range []string{"/images/updates.img", "/images/product.img"} {
		if err := request(tree+extra, io.Discard); !errors.Is(err, statusError(http.StatusNotFound)) {
			return errors.Join(fmt.Errorf("%s must be answered with 404", extra), err)
		}
	}
	return nil
}

func readKickstart() (kickstart, error) {
	text, err := os.ReadFile(kickstartPath)
	if err != nil {
		return kickstart{}, err
	}
	return parseKickstart(string(text))
}

// anaconda runs the %pre scripts. The real one would then scan the disks.
func anaconda() error {
	ks, err := readKickstart()
	if err != nil {
		return err
	}
	for i, pre := range ks.pre {
		path := fmt.Sprintf("/tmp/ks-script-%d", i)
		if err := os.WriteFile(path, []byte(pre.text), 0o700); err != nil {
			return err
		}
		say("running %%pre")
		cmd := exec.Command(pre.interpreter, path)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		say("%%pre ended: %v", cmd.Run())
	}
	return errors.New("no %pre held Anaconda back, so it would now go on to the disks")
}

// sshpw applies the Kickstart's sshpw lines before sshd starts. A key also
// takes the password away.
func sshpw() error {
	ks, err := readKickstart()
	if err != nil {
		return err
	}
	keys := ""
	for _, login := range ks.logins {
		hash := "!"
		if login.key != "" {
			hash = "*"
			keys += login.key + "\n"
		}
		if err := run("sed", "-i", fmt.Sprintf("s/^%[1]s:[^:]*:/%[1]s:%s:/", login.user, hash), "/etc/shadow"); err != nil {
			return err
		}
	}
	// Both users have this home.
	return errors.Join(os.MkdirAll("/root/.ssh", 0o700), os.WriteFile("/root/.ssh/authorized_keys", []byte(keys), 0o600))
}
