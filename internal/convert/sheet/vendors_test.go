package sheet

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/bootd/bootd/profiles"
)

const (
	first  = "02:00:00:00:00:01"
	second = "02:00:00:00:00:02"
	file   = "02-00-00-00-00-01.yaml"
	both   = `mac: ["` + first + `", "` + second + "\"]\n"
)

// told gives all that a dry run says, as JSON.
func told(t *testing.T, dir, text string) string {
	t.Helper()
	s, err := parse([]byte(text))
	if err != nil {
		return err.Error()
	}
	report, err := s.Import(dir, true, true)
	must(t, err)
	encoded, err := json.Marshal(report)
	must(t, err)
	return strings.ReplaceAll(string(encoded), `\"`, `"`)
}

func TestVendorsColumnsAreRead(t *testing.T) {
	for text, want := range map[string]string{
		"hostname,bmc_ip,bmc_username,bmc_password,mac,ip_address,netmask,labels,disk,vlan_id\nw0,10.0.0.9,root,hunter2," + first + ",198.18.0.21,255.255.255.0,type=cp|rack=a,/dev/sda,20": `hostname: w0
ip: 198.18.0.21
disk: {path: /dev/sda}
bmc: {address: "redfish://10.0.0.9", username: root}
network: {vlan: "20"}
labels: {type: cp, rack: a}
`,
		"NIC2 MAC,iDRAC MAC,NIC1 MAC,Role\n" + second + ",02:00:00:00:00:09," + first + ",worker": both + "role: worker\n",
		"LOM Port 1 MAC Address,LOM Port 2 MAC Address,role\n" + first + "," + second + ",worker": both + "role: worker\n",
		"MAC 1,MAC 2,PXE MAC,role\n" + second + "," + first + "," + first + ",worker":             both + "role: worker\n",
		"mac,mac2,role,disk serial,iLO IP\n" + first + ",#N/A,worker,#N/A,#REF!":                  "role: worker\n",
		"mac,mac2,role,disk serial,group\n" + first + ",none,worker,#WERT!,NULL":                  "role: worker\n",
		"mac,IP (IPMI),Boot disk\n" + first + ",10.0.0.9/24,nvme0n1":                              "disk: {path: /dev/nvme0n1}\nbmc: {address: \"ipmi://10.0.0.9\"}\n",
		"mac,BMC,bmc_password_file\n" + first + ",https://bmc.example.com/,bmc":                   "bmc: {address: \"redfish://bmc.example.com\", password_file: bmc}\n",
		"mac,bond members,bond mode,taints,kernel args\n" + first + ",eno1 eno2,1,a=b:NoSchedule,quiet": `network: {bond: {members: [eno1, eno2], mode: "1"}}
taints: "a=b:NoSchedule"
kernel_args: quiet
`,
		"name,port,mac\nw0,iDRAC," + second + "\nw0,NIC1," + first: "hostname: w0\n",
		// What a machine says of itself in an export never becomes its profile.
		"mac,role,last_address,other_macs,bmc_address\n" + first + ",worker,," + second + ",10.0.0.66": "role: worker\n",
	} {
		dir := newSite(t)
		created, again := run(t, dir, text, false), run(t, dir, text, true)
		if got := contents(t, dir)[file]; created != "create" || again != "same" || got != profiles.SchemaLine+want {
			t.Errorf("%q: %s, then %s:\n%s", text, created, again, got)
		}
	}
}

func TestTheResultSaysWhatToDoAboutAColumn(t *testing.T) {
	for text, want := range map[string]string{
		"mac,role,Hostnme\n" + first + ",worker,a":                           `"Hostnme" is not read: did you mean hostname?`,
		"mac,role,Mgmt IP\n" + first + ",worker,a":                           `"Mgmt IP" is not read: did you mean bmc_address?`,
		"mac,role,Storage MAC\n" + first + ",worker,a":                       `"Storage MAC" is not read: if it holds MACs`,
		"mac,role,overwrite\n" + first + ",worker,true":                      "a sheet cannot set this key",
		"mac,bmc_ip\n" + first + ",10.0.0.9":                                 "taken for redfish://",
		"mac,bmc_ip\n" + first + ",1.92168E+11":                              "is no BMC's address",
		"mac,bmc_ip\n" + first + ",http://10.0.0.9":                          "redfish+http://",
		"mac,disk\n" + first + ",2x 480GB":                                   "head the column disk_serial",
		"mac,vlan\n" + first + ",5000":                                       "from 1 to 4094",
		"Mac Addrs,role\n" + first + ",worker":                               `if the column "Mac Addrs" has the MACs`,
		"BMC MAC,role\n" + first + ",worker":                                 `"BMC MAC" is a BMC's`,
		"mac,BMC MAC,role\n" + first + "," + first + ",worker":               "is the MAC of the BMC in row 2",
		"mac,role\n" + strings.Repeat(first+",worker\n", maxRows+1):          "more than 10000 rows",
		"mac,role\n" + strings.Repeat(",\n", 3*maxRows) + "#N/A,worker\n":    fmt.Sprintf(`"row":%d`, 3*maxRows+2),
		"mac,role\n" + strings.Repeat(",", maxLine+1):                        "has a line of more than",
		"mac,role\n" + strings.Repeat(strings.Repeat(",", 999)+"a\n", 2_001): "more than 2000000 cells",
	} {
		if got := told(t, newSite(t), text); !strings.Contains(got, want) {
			t.Errorf("%.80q gave %s", text, got)
		}
	}
}

func TestAPasswordGoesNowhere(t *testing.T) {
	const head = "mac,bmc_ip,bmc_username,BMC Password,role\n" + first
	for row, want := range map[string]string{
		",10.0.0.9,root,hunter2,worker":                 "password_file: secrets/bmc",
		",10.0.0.9,hunter2,worker":                      "may be in the wrong column",
		",10.0.0.9,root,my,hunter2,worker":              "may be in the wrong column",
		",10.0.0.9,root/hunter2,,worker":                "keep only the user's name",
		",root:hunter2@10.0.0.9,,,worker":               "with no user or password",
		",redfish://root:hunter2@10.0.0.9,,,worker":     "must not hold credentials",
		",10.0.0.9,root,hunter2,worker\n,,,hunter2,\n,": `"action":"create"`,
	} {
		dir := newSite(t)
		got := told(t, dir, head+row) + run(t, dir, head+row, false) + fmt.Sprint(contents(t, dir))
		if strings.Contains(got, "hunter2") || !strings.Contains(got, want) {
			t.Errorf("%q gave %s", row, got)
		}
	}
}

func TestAnUpdateKeepsTheKeysBesideTheSheets(t *testing.T) {
	const old = "role: worker  # for now\nbmc:\n  address: ipmi://10.0.0.9\n  password_file: secrets/a\nlabels: {a: b}\n"
	dir := newSite(t, file, old)
	if got := run(t, dir, "mac,bmc_ip,labels\n"+first+",10.0.0.9,a=b", true); got != "same" {
		t.Errorf("a bare address of the same BMC gave %s", got)
	}
	const sheet = "mac,mac2,bmc user,labels\n" + second + "," + first + ",root,c=d"
	kept, updated, again := run(t, dir, sheet, false), run(t, dir, sheet, true), run(t, dir, sheet, true)
	want := "role: worker  # for now\nbmc: {address: \"ipmi://10.0.0.9\", password_file: secrets/a, username: root}\nlabels: {a: b, c: d}\n" + both
	if got := contents(t, dir)[file]; kept != "keep" || updated != "update" || again != "same" || got != want {
		t.Errorf("%s, %s, %s:\n%s", kept, updated, again, got)
	}
}
