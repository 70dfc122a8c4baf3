package firewall

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// families are those whose tables see IPv4.
var families = map[byte]string{unix.NFPROTO_IPV4: "ip", unix.NFPROTO_INET: "inet", unix.NFPROTO_NETDEV: "netdev", unix.NFPROTO_BRIDGE: "bridge"}

// Read gives all of the rules, or an error. That wraps fs.ErrPermission without
// CAP_NET_ADMIN, and exec.ErrNotFound if a program that lists them is missing.
// The kernel says which tables there are, so that none is overlooked.
func Read(ctx context.Context) (Ruleset, error) {
	tables, err := readNftables(ctx)
	if err != nil {
		return nil, err
	}
	legacy, err := os.ReadFile("/proc/thread-self/net/ip_tables_names")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if len(legacy) > 0 {
		text, err := output(ctx, "iptables-legacy-save")
		if err != nil {
			return nil, err
		}
		tables = append(tables, parseIptables("iptables-legacy", string(text))...)
	}
	return tables, nil
}

func readNftables(ctx context.Context) ([]*table, error) {
	wanted, err := kernelTables()
	if err != nil || len(wanted) == 0 {
		return nil, err
	}
	// nft cannot spell out what iptables put in a table, so iptables goes first.
	// It leaves out a table that it does not understand.
	text, _ := output(ctx, "iptables-nft-save")
	tables := slices.DeleteFunc(parseIptables("iptables-nft", string(text)), func(t *table) bool {
		return len(t.chains) == 0 || !wanted["ip "+t.name]
	})
	for _, t := range tables {
		// It lists only its own chains of a table that it shares with nft.
		if !bytes.Contains(text, []byte("Table `"+t.name+"' contains incompatible base-chains")) {
			delete(wanted, "ip "+t.name)
		}
	}
	if len(wanted) == 0 {
		return tables, nil
	}
	data, err := output(ctx, "nft", "--json", "list", "ruleset")
	if err != nil {
		return nil, err
	}
	native, err := parseNft(data)
	native = slices.DeleteFunc(native, func(t *table) bool { return !wanted[t.family+" "+t.name] })
	for _, t := range native {
		if i := slices.IndexFunc(tables, func(o *table) bool { return t.family == "ip" && o.name == t.name }); i >= 0 {
			t.chains = slices.DeleteFunc(t.chains, func(c *chain) bool { return c.hook != "" && tables[i].chain(c.name) != nil })
		}
	}
	return append(tables, native...), err
}

// kernelTables gives the family and name of each nftables table that is in force.
func kernelTables() (map[string]bool, error) {
	request := nl.NewNetlinkRequest(unix.NFNL_SUBSYS_NFTABLES<<8|unix.NFT_MSG_GETTABLE, unix.NLM_F_DUMP)
	request.AddData(&nl.Nfgenmsg{})
	messages, err := request.Execute(unix.NETLINK_NETFILTER, 0)
	if errors.Is(err, unix.EPROTONOSUPPORT) || errors.Is(err, unix.EINVAL) {
		return nil, nil // the kernel has no nftables
	}
	if err != nil {
		return nil, err
	}
	tables := map[string]bool{}
	for _, message := range messages {
		attributes, err := nl.ParseRouteAttrAsMap(message[nl.SizeofNfgenmsg:])
		if err != nil {
			return nil, err
		}
		flags := attributes[unix.NFTA_TABLE_FLAGS].Value
		dormant := len(flags) == 4 && binary.BigEndian.Uint32(flags)&unix.NFT_TABLE_F_DORMANT != 0
		if family := families[message[0]]; family != "" && !dormant {
			tables[family+" "+unix.ByteSliceToString(attributes[unix.NFTA_TABLE_NAME].Value)] = true
		}
	}
	return tables, nil
}

func output(ctx context.Context, program string, args ...string) ([]byte, error) {
	// Debian keeps these programs off a user's path.
	if path, err := exec.LookPath(filepath.Join("/usr/sbin", program)); err == nil {
		program = path
	}
	text, err := exec.CommandContext(ctx, program, args...).Output()
	if exit, ran := errors.AsType[*exec.ExitError](err); ran {
		return nil, fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(exit.Stderr))
	}
	return text, err
}
