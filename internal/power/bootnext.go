package power

import (
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

func setBootNext(client *ssh.Client, next Boot) error {
	if !next.UEFI {
		return errors.New("only UEFI firmware takes a network boot over SSH")
	}
	listing, err := run(client, "efibootmgr --verbose")
	if err != nil {
		return err
	}
	entry := pxeEntry(listing, next.MAC)
	if entry == "" && stillHas(client, next.Entry) {
		entry = next.Entry.Number
	}
	if entry == "" {
		return fmt.Errorf("the firmware has no IPv4 PXE entry for %s", next.MAC)
	}
	_, err = run(client, "efibootmgr --bootnext "+entry)
	return err
}

// stillHas reports whether the firmware has an entry unchanged. It numbers its
// entries anew when hardware or settings change, and the number may then stand
// for a disk.
func stillHas(client *ssh.Client, entry inventory.BootEntry) bool {
	// The number is a machine's own word, and goes into a command.
	if !entryNumber.MatchString(entry.Number) {
		return false
	}
	variable, err := run(client, "cat /sys/firmware/efi/efivars/Boot"+entry.Number+"-8be4df61-93ca-11d2-aa0d-00e098032b8c")
	return err == nil && inventory.NewBootEntry(entry.Number, []byte(variable)) == entry
}

var (
	entryNumber = regexp.MustCompile(`^[0-9A-F]{4}$`)
	bootEntry   = regexp.MustCompile(`(?m)^boot([0-9a-f]{4})([* ]) (.*)$`)
	// These go over the same NIC, and are not PXE over IPv4.
	otherProtocol = regexp.MustCompile(`ipv6|pxev6|/uri\(|/iscsi\(`)
)

// pxeEntry gives the number of mac's IPv4 PXE entry in efibootmgr's listing,
// an active one if it can. It reads the device path, since labels differ by
// vendor. That path may end at the MAC, with no IPv4 node.
func pxeEntry(listing string, mac boot.MAC) (number string) {
	for _, entry := range bootEntry.FindAllStringSubmatch(strings.ToLower(listing), -1) {
		active, path := entry[2] == "*", entry[3]
		if !strings.Contains(path, "/mac("+hex.EncodeToString(mac[:])) || otherProtocol.MatchString(path) {
			continue
		}
		if number == "" || active {
			number = strings.ToUpper(entry[1])
		}
		if active {
			break
		}
	}
	return number
}
