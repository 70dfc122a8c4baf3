package site

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"reflect"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/profiles"
)

// These hashes are in install URLs and stores. If one changes, an upgrade voids
// the installs that are under way: mend the code, not the hash.
func TestHashesStayTheSame(t *testing.T) {
	plain := profiles.Profile{MACs: []boot.MAC{{2, 0, 0, 0, 0, 1}}, Role: boot.RoleWorker, Hostname: "w1"}
	full := profiles.Profile{
		MACs: []boot.MAC{{2, 0, 0, 0, 0, 1}, {2, 0, 0, 0, 0, 0xab}}, Role: boot.RoleControlPlane, Hostname: "cp0",
		IP: netip.MustParseAddr("192.0.2.10"), IPFromDHCP: true, Overwrite: true, Adopt: true, BootAlways: true,
		Disk: profiles.Disk{
			Path: "/dev/sda", Serial: "S<1>", Model: "m", Vendor: "v", HCTL: "0:0:1:0",
			WWN: "0x1", WWNWithExtension: "0x12", WWNVendorExtension: "0x2", MinSizeGiB: 120, Rotational: new(false), Auto: true,
		},
		Waived: []profiles.Check{profiles.CheckCPU, profiles.CheckDNS},
		Network: profiles.Network{VLAN: 20, MTU: 9000, Bond: &profiles.Bond{
			Members: []string{"eno1", "eno2"}, Mode: "802.3ad", Options: map[string]string{"miimon": "100", "lacp_rate": "fast"}, Early: true,
		}},
	}
	mirrored, encrypted := plain, plain
	mirrored.Disk.Mirror = true
	mirrored.KernelArgs = []string{"rd.shell=1"}
	mirrored.Encrypt.TPM2 = true
	encrypted.Encrypt.Tang = []profiles.Tang{{URL: "http://192.0.2.2", Thumbprint: "t"}}
	for _, c := range []struct {
		name    string
		profile profiles.Profile
		digests [][sha256.Size]byte
		want    string
	}{
		{"plain", plain, nil, "17cba37830f5720a243dc227698051a519438154953075a0c1ce72f11b3519ee"},
		{"configs", plain, [][sha256.Size]byte{{1}, {2}}, "a1fb1da7dfe1bd83214c9e192f09b38d6124e1c19400653a268c76b09883ee44"},
		{"full", full, nil, "293c332d476cb78bebd28fd162598b85891ad9b04ea5ac56956dc23a8cd5994e"},
		{"mirrored", mirrored, nil, "547e7d39601b97f699b4cd676724cc11f453b788235b063df08c1e4cc2e39a23"},
		{"tang", encrypted, nil, "908b4362bd9cd17076053a00e8d934ae3fa7a5dfe788bbb2a2f94fca05b5dbbb"},
	} {
		if got := fmt.Sprintf("%x", hashProfile(c.profile, c.digests)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestEveryFieldOfAProfileIsHashedOrLeftOut(t *testing.T) {
	const (
		notInstalled = "it does not shape an install"
		byDigest     = "it counts through the digests of the files that it gives"
	)
	leftOut := map[string]string{
		".File": notInstalled, ".SecureBoot": notInstalled, ".Loaders": notInstalled, ".Labels": notInstalled,
		".Taints": notInstalled, ".BMC": notInstalled, ".Then": notInstalled,
		".TPMKey": "the guard checks it against the latest profile",
		".Group":  byDigest, ".Cluster": byDigest, ".Vars": byDigest, ".Script": byDigest, ".Ignition": byDigest,
	}
	var p profiles.Profile
	var visit func(path string, v reflect.Value, reason string)
	visit = func(path string, v reflect.Value, reason string) {
		if own, ok := leftOut[path]; ok {
			reason = own
			delete(leftOut, path)
		}
		before := hashProfile(p, nil)
		switch {
		case !v.CanSet(): // The hash cannot read it either.
		case v.Type() == reflect.TypeFor[netip.Addr]():
			v.Set(reflect.ValueOf(netip.MustParseAddr("192.0.2.1")))
		case v.Kind() == reflect.Struct:
			for field, value := range v.Fields() {
				visit(path+"."+field.Name, value, reason)
			}
			return
		case v.Kind() == reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			visit(path, v.Elem(), reason)
		case v.Kind() == reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			visit(path, v.Index(0), reason)
		case v.Kind() == reflect.Array:
			visit(path, v.Index(0), reason)
		case v.Kind() == reflect.Map:
			v.Set(reflect.MakeMap(v.Type()))
			v.SetMapIndex(reflect.Zero(v.Type().Key()), reflect.Zero(v.Type().Elem()))
		case v.Kind() == reflect.Bool:
			v.SetBool(true)
		case v.Kind() == reflect.String:
			v.SetString("x")
		default:
			v.Set(reflect.ValueOf(1).Convert(v.Type()))
		}
		hashed := hashProfile(p, nil) != before
		if !hashed && reason == "" {
			t.Errorf("Profile%s is not hashed: add it to hashedProfile with omitzero, or to leftOut here", path)
		}
		if hashed && reason != "" {
			t.Errorf("Profile%s is hashed, though %s", path, reason)
		}
	}
	visit("", reflect.ValueOf(&p).Elem(), "")
	for path := range leftOut {
		t.Errorf("leftOut names Profile%s, which does not exist", path)
	}
}
