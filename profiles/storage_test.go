package profiles

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

const thumbprint = "PLjNyRdGw03zlRoGjQYMahSZGu9"

func everyHostHas(t *testing.T, text string) map[string]*Settings {
	t.Helper()
	all, err := ParseGroup("all.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return map[string]*Settings{"all": all}
}

func TestMirrorAndHintsAreInheritedApart(t *testing.T) {
	for _, c := range []struct {
		group, host string
		want        Disk
	}{
		{"", "disk: {mirror: true}", Disk{Mirror: true}},
		{"", "disk: {auto: true, mirror: yes}", Disk{Auto: true, Mirror: true}},
		{"disk: {model: a}", "disk: {mirror: true}", Disk{Model: "a", Mirror: true}},
		{"disk: {model: a, mirror: true}", "disk: {vendor: b}", Disk{Vendor: "b", Mirror: true}},
		{"disk: {model: a, mirror: true}", "disk: {mirror: false}", Disk{Model: "a"}},
		{"disk: {mirror: true}", "disk: {serial: S, mirror: false}", Disk{Serial: "S"}},
	} {
		if got := effective(t, named, c.host, everyHostHas(t, c.group)).Disk; got != c.want {
			t.Errorf("%s over %s: got %+v", c.host, c.group, got)
		}
	}
}

func TestLayersThatContradict(t *testing.T) {
	long := "kernel_args: " + strings.Repeat("a", 300)
	for _, c := range []struct{ group, host, want string }{
		{"disk: {mirror: true}", "\ndisk: /dev/vda", named + ":2: disk: path can match only one disk, but all.yaml asks for a mirror"},
		{"disk: {serial: S}", "disk: {mirror: true}", "all.yaml:1: disk: serial can match only one disk, but " + named},
		{long, long, named + ":1: kernel_args: with the groups' these are 601 characters"},
	} {
		own, err := ParseHost(named, []byte(c.host))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := Merge(own, everyHostHas(t, c.group)); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestEditKeepsAMirror(t *testing.T) {
	for _, c := range []struct {
		before string
		disk   Disk
		want   string
	}{
		{"disk: {mirror: true}", Disk{Auto: true}, "disk: {auto: true, mirror: true}\n"},
		{"rootDeviceHints:\n  Mirror: on\n  model: a", Disk{Model: "b"}, "rootDeviceHints: {model: b, mirror: true}\n"},
		{"disk: {mirror: false}", Disk{Serial: "S"}, "disk: {serial: S, mirror: false}\n"},
		{"", Disk{Mirror: true}, "disk: {mirror: true}\n"},
	} {
		if got, err := Edit([]byte(c.before), Change{Disk: c.disk}); err != nil || string(got) != c.want {
			t.Errorf("got %q, %v; want %q", got, err, c.want)
		}
	}
	got, err := Edit([]byte("role: wroker\ndisk: {mirror: true}"), Change{Role: "worker", Disk: Disk{Serial: "S"}})
	if err == nil || !strings.Contains(err.Error(), "asks for a mirror") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestEditKeepsTheOtherKeys(t *testing.T) {
	const before = `{disk: {mirror: true}, kernel_args: ["console=ttyS1,115200", a], encrypt: {tang: [{url: "http://t:1", thumbprint: ` + thumbprint + `}]}}`
	after, err := Edit([]byte(before), Change{Role: "discovery"})
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(effective(t, named, string(after), nil), effective(t, named, before, nil)) {
		t.Errorf("got %s", after)
	}
}

func TestEncrypt(t *testing.T) {
	const server = "{url: 'HTTP://198.18.0.5:7500/', thumbprint: " + thumbprint + "}"
	tang := []Tang{{URL: "http://198.18.0.5:7500", Thumbprint: thumbprint}}
	for text, want := range map[string]Encrypt{
		"": {TPM2: true}, "encrypt: none": {}, "encrypt: off": {},
		"encrypt: {tang: [" + server + "]}":           {Tang: tang},
		"encrypt: {tpm2: true, tang: " + server + "}": {TPM2: true, Tang: tang},
	} {
		if got := effective(t, named, text, everyHostHas(t, "encrypt: TPM2")).Encrypt; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}

func TestKernelArgsAddUp(t *testing.T) {
	groups := everyHostHas(t, "kernel_args: nomodeset  console=ttyS1,115200n8")
	got := effective(t, named, "kernel_args: [rd.shell=1 rd.emergency=halt, 'memmap=4K$0x1000', 8250.nr_uarts=4]", groups).KernelArgs
	want := []string{"nomodeset", "console=ttyS1,115200n8", "rd.shell=1", "rd.emergency=halt", "memmap=4K$0x1000", "8250.nr_uarts=4"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestStorageAndKernelFaults(t *testing.T) {
	const server = "{url: 'http://t', thumbprint: " + thumbprint + "}"
	for text, want := range map[string]string{
		"disk: {serial: S, mirror: true}":                   "serial can match only one disk",
		"disk: {serial: , mirror: true}":                    "names no disk",
		"disk: {auto: true, model: a}":                      "both auto and hinted",
		"mirror: true":                                      "put it under disk:",
		"encrypt: true":                                     "use tpm2 or none",
		"encrypt: {tang: []}":                               "nothing to unlock",
		"encrypt: [tpm2]":                                   "expected tpm2",
		"encrypt: {tang: {url: 'http://t'}}":                "both url and thumbprint",
		"encrypt: {tang: {url: 't:7500'}}":                  "not a Tang server's URL",
		"encrypt: {tang: {url: 'http://a:b@t'}}":            "must not hold a login",
		"encrypt: {tang: {thumbprint: abc}}":                "not a key's thumbprint",
		"encrypt: {tang: [" + server + ", " + server + "]}": "listed twice",
		"kernel_args: a=${mac}":                             "as typed",
		"kernel_args: a || shell":                           "as typed",
		"kernel_args: a=b'c":                                "as typed",
		"kernel_args: a -- b":                               "as typed",
		"kernel_args: [console=ttyS1,115200]":               "put the whole argument in quotes",
		"kernel_args: coreos.inst.install-dev=/dev/sda":     "guard could not check",
		"kernel_args: ignition.config.url=http://a":         "what bootd tells the machine",
		"kernel_args: bootd.url=http://a":                   "what bootd tells the machine",
		"kernel_args: inst.ks=http://a":                     "Anaconda",
		"kernel_args: rdinit=/bin/sh":                       "which programs start",
		"kernel_args: rd.md=1":                              "open the machine's disks",
		"kernel_args: " + strings.Repeat("a", 513):          "room for 512",
	} {
		_, err := ParseHost(named, []byte("\n"+text))
		if err == nil || !strings.HasPrefix(err.Error(), named+":2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
