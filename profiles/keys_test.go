package profiles

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

func TestDiskHints(t *testing.T) {
	want := Disk{Path: "/dev/vda", HCTL: "1:0:0:0", Model: "970 EVO", Vendor: "ATA", Serial: "0012345", MinSizeGiB: 120,
		WWN: "0x5000c500a1b2c3d4", WWNWithExtension: "0x5000c500a1b2c3d40000000000000001", WWNVendorExtension: "0x01", Rotational: new(false)}
	const shared = "hctl: 1:0:0:0, model: 970 EVO, vendor: ATA, wwn: 0x5000c500a1b2c3d4, rotational: false, "
	const snake = shared + "wwn_with_extension: 0x5000c500a1b2c3d40000000000000001, wwn_vendor_extension: 0x01, "
	const metal3 = shared + "deviceName: /dev/vda, serialNumber: 0012345, minSizeGigabytes: 120, wwnWithExtension: 0x5000c500a1b2c3d40000000000000001, wwnVendorExtension: 0x01"
	edited, err := Edit([]byte("rootDeviceHints:\n  model: old\n"), Change{Disk: want})
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		"rootDeviceHints:\n  " + strings.ReplaceAll(metal3, ", ", "\n  "), "disk: {" + metal3 + "}", string(edited),
		"disk: {" + snake + "path: /dev/vda, serial: 0012345, min_size_gb: 120}",
		"disk: {" + snake + "device_name: /dev/vda, serial_number: 0012345, min_size_gigabytes: 120}",
	} {
		if got := effective(t, named, text, nil).Disk; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}

func TestKeysLayer(t *testing.T) {
	all, err := ParseGroup("all.yaml", []byte(`waive: [dns, CPU_Level]
network: {vlan: 7, mtu: 9000, bond: {members: [eno1, 5254.00aa.bb02], mode: 1, options: {miimon: 50}}}
labels: {Rack: a, gpu: no}
taints: [a=1:NoSchedule, {key: b, effect: noexecute}]
bmc: {address: IPMI://198.18.0.9, username: root, password_file: secrets/bmc, insecure: true}
vars: {Size: 0010, x: low}`))
	if err != nil {
		t.Fatal(err)
	}
	groups := map[string]*Settings{"all": all}
	got := effective(t, named, `waive: dns
network: {vlan: none, bond: {early: true, options: {updelay: 200}}}
labels: {gpu: yes, example.com/infra: }
taints: a=2:NoSchedule
bmc: {address: "redfish+http://198.18.0.9:8000/redfish/v1/Systems/1", password_env: PW, insecure: false}
vars: {x: ""}`, groups)
	want := Profile{File: named, MACs: got.MACs, Role: got.Role, Hostname: got.Hostname, Waived: []Check{CheckCPULevel, CheckDNS},
		Network: Network{MTU: 9000, Bond: &Bond{Members: []string{"eno1", "52:54:00:aa:bb:02"}, Mode: "active-backup", Early: true,
			Options: map[string]string{"miimon": "50", "updelay": "200"}}},
		Labels: map[string]string{"Rack": "a", "gpu": "yes", "example.com/infra": ""},
		Taints: []Taint{{"b", "", "NoExecute"}, {"a", "2", "NoSchedule"}},
		BMC:    BMC{Address: "redfish+http://198.18.0.9:8000/redfish/v1/Systems/1", Username: "root", PasswordEnv: "PW"},
		Vars:   map[string]string{"Size": "0010", "x": ""}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	for bond, want := range map[string]*Bond{"none": nil, "false": nil, "auto": {Mode: "active-backup", Options: map[string]string{"miimon": "50"}}} {
		if got := effective(t, named, "network: {bond: "+bond+"}", groups).Network.Bond; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", bond, got)
		}
	}
}

func TestKeyFaults(t *testing.T) {
	for text, want := range map[string]string{
		"disk: {serial: a, serialNumber: b}":             "already set as serial",
		"disk: auto\nrootDeviceHints: {model: a}":        "already set as disk",
		"disk: {hctl: 216000}":                           "not a SCSI address",
		"disk: {min_size_gb: 1TB}":                       "with no unit",
		"waive: memry":                                   `did you mean "memory"?`,
		"VLAN: 7":                                        "put it under network:",
		"network: {vlan: 4095}":                          "from 1 to 4094",
		"network: {bond: eno1}":                          "is not a bond",
		"network: {bond: [a, a]}":                        "listed twice",
		"network: {bond: [a b]}":                         "neither an interface's name nor a MAC",
		"network: {bond: {mode: lacp}}":                  "802.3ad",
		"network: {bond: {options: {mimon: 1}}}":         `did you mean "miimon"?`,
		"network: {bond: {options: {miimon: 1 rd.a}}}":   "kernel command line",
		"labels: {Example.com/a: b}":                     "lower-case domain",
		"labels: {a: b c}":                               "not a Kubernetes value",
		"labels: [a=b]":                                  "expected keys",
		"taints: a=b":                                    "has no effect",
		"taints: [{key: a}]":                             "needs a key and an effect",
		"taints: [a:NoExecute, a=b:NoExecute]":           "listed twice",
		"vars: {a-b: c}":                                 "cannot name this variable",
		"vars: {a: [b]}":                                 "a single value",
		"hostname: w-{n}":                                "not a hostname",
		"bmc: {Password: SECRET}":                        "must not hold a password",
		"bmc: {password:SECRET, username: a}":            "must not hold a password",
		"bmc: {address: 'ipmi://a:SECRET@b'}":            "must not hold credentials",
		"bmc: {address: 'ipmi://a:SECRET'}":              "is not a URL",
		"bmc: {address: 'https://SECRET'}":               "redfish://",
		"bmc: {password_env: SECRET!}":                   "not the name of a variable",
		"bmc: {password_env: A, password_file: /SECRET}": "keep one",
	} {
		if _, err := ParseHost(named, []byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(strings.ToUpper(err.Error()), "SECRET") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
	for text, want := range map[string]string{
		"hostname: w": "name every member the same", "hostname: w_{n}": "not a hostname", "hostname: w{n}-{n}": "write one {n}",
		"ip: 198.18.0.21-60": "two whole addresses", "ip: 198.18.0.9-198.18.0.1": "ends before it starts",
	} {
		if _, err := ParseGroup("g.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestEditKeepsTheCaseOfLabels(t *testing.T) {
	got, err := Edit([]byte("{labels: {Rack: a}}"), Change{Group: "GPU", Disk: Disk{Auto: true}})
	if err != nil || string(got) != "labels: {Rack: a}\ngroup: gpu\ndisk: auto\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestMove(t *testing.T) {
	for before, want := range map[string]string{
		"# a\r\nMAC:\r\n  - 525400000001\r\n  - 525400000002\r\nrole: worker\r\n": "# a\r\nmac: \"52:54:00:aa:bb:02\"\r\nrole: worker\r\n",
		"role: worker": "role: worker",
		"# a\nrole: worker\ntpm_key:\n  " + strings.Repeat("ab", 32) + " # b\nhostname: w0\n": "# a\nrole: worker\n# b\nhostname: w0\n",
		"{role: worker, tpm_key: " + strings.Repeat("ab", 32) + "}":                           "role: worker\n",
		"tpm_key: " + strings.Repeat("ab", 32):                                                "",
	} {
		if got, _, err := Move([]byte(before), mac2); err != nil || string(got) != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestMoveDropsWhatWasTheOldMachines(t *testing.T) {
	for before, want := range map[string]string{
		"bmc: {address: 'ipmi://198.18.0.9'}\n":                                     "",
		"bmc:\n  address: ipmi://198.18.0.9\n  username: admin\n  insecure: true\n": "bmc: {username: admin, insecure: true}\n",
		"disk: {serial: A}\n":                           "",
		"disk: /dev/disk/by-path/pci-0\n":               "",
		"rootDeviceHints: {wwn: '0x5', model: PM893}\n": "rootDeviceHints: {model: PM893}\n",
		"disk: {serial: A, mirror: false}\n":            "disk: {mirror: false}\n",
		"network: {bond: [eno1, eno2]}\n":               "network: {bond: {members: auto}}\n",
		"network: {vlan: 7, bond: {members: [a, b], mode: 1, options: {primary: a, miimon: 50}}}\n": "network: {vlan: 7, bond: {members: auto, mode: active-backup, options: {miimon: \"50\"}}}\n",
	} {
		got, dropped, err := Move([]byte("role: worker\n"+before), mac2)
		if err != nil || string(got) != "role: worker\n"+want || len(dropped) != 1 {
			t.Errorf("%q became %q, without %q: %v", before, got, dropped, err)
		}
		if again, dropped, err := Move(got, mac2); err != nil || !bytes.Equal(again, got) || dropped != nil {
			t.Errorf("a second move of %q gave %q, without %q: %v", got, again, dropped, err)
		}
	}
}

func TestRetireKeepsOnlyWhatBootsTheMachine(t *testing.T) {
	before := "# rack 4\nrole: bootstrap\nthen: control-plane\nhostname: cp0\nip: 198.18.0.11\ngroup: dell\ncluster: a\noverwrite: true\nsecure_boot: true\n"
	got, err := Retire([]byte(before), BMC{Address: "ipmi://198.18.0.9", Username: "admin"}, false)
	want := "# rack 4\nrole: discovery\ngroup: dell\nsecure_boot: true\nbmc: {address: \"ipmi://198.18.0.9\", username: admin, insecure: false}\n"
	if err != nil || string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestADraftOffersTheTPMKey(t *testing.T) {
	inv := &inventory.Inventory{TPMKey: []byte("key")}
	s, err := parse("", bytes.Replace(Draft([]boot.MAC{mac2}, inv), []byte("#tpm_key"), []byte("tpm_key"), 1))
	if err != nil || s.tpmKey != inv.TPMFingerprint() {
		t.Errorf("got %+v, %v", s, err)
	}
}
