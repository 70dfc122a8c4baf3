package sheet

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// field is what a column holds, under the heading that the manual gives it.
type field string

const (
	macField     field = "mac"
	nameField    field = "hostname"
	roleField    field = "role"
	ipField      field = "ip"
	groupField   field = "group"
	clusterField field = "cluster"
	diskField    field = "disk"
	serialField  field = "disk_serial"
	wwnField     field = "disk_wwn"
	modelField   field = "disk_model"
	bmcField     field = "bmc_address"
	userField    field = "bmc_username"
	labelsField  field = "labels"
)

func (f field) ofHardware() bool {
	return strings.HasPrefix(string(f), "disk") || strings.HasPrefix(string(f), "bmc")
}

// bmcNames are what vendors call a BMC.
const bmcNames = "bmc redfish idrac drac ilo ilom xcc imm cimc irmc oob ipmi"

// ofBMC gives the headings that are one of a BMC's names with one of the words, in either order.
func ofBMC(words string) (headings []string) {
	for name := range strings.FieldsSeq(bmcNames) {
		for word := range strings.FieldsSeq(words) {
			headings = append(headings, name+word, word+name)
		}
	}
	return headings
}

type column struct {
	field field
	// headings are spelled as by fold. Of two columns for one field, the one with the
	// earlier heading is read. "Serial" is the machine's own.
	headings []string
}

var columns = []column{
	{macField, strings.Fields(`pxemac pxemacaddress bootmac bootmacaddress mac macaddress macaddr macadresse adressemac direcciónmac macs macaddresses
		hardwareaddress hwaddress hwaddr ethernetaddress physicaladdress nicmac mac0 eth0mac maceth0 mac1 macaddress1 nic1mac macnic1`)},
	{nameField, strings.Fields(`hostname nodename servername machinename computername devicename host node name server machine fqdn`)},
	{roleField, strings.Fields(`role noderole hostrole okdrole clusterrole rolle rôle rol nodetype`)},
	{ipField, strings.Fields(`ip ipaddress ipaddr ipv4 ipv4address ipadresse adresseip staticip hostip nodeip address`)},
	{groupField, strings.Fields(`group groupname hostgroup nodegroup gruppe groupe grupo`)},
	{clusterField, strings.Fields(`cluster clustername`)},
	{diskField, strings.Fields(`installdisk installationdisk bootdisk rootdisk osdisk rootdevice installdevice diskpath diskdevice disk`)},
	{serialField, strings.Fields(`diskserial diskserialnumber diskserialno disksn installdiskserial bootdiskserial rootdiskserial driveserial`)},
	{wwnField, strings.Fields(`diskwwn installdiskwwn bootdiskwwn rootdiskwwn`)},
	{modelField, strings.Fields(`diskmodel installdiskmodel bootdiskmodel rootdiskmodel`)},
	{bmcField, append(ofBMC("url address ip ipaddress ipaddr ipv4 addr host hostname"), strings.Fields(bmcNames)...)},
	{userField, ofBMC("username user")},
	{"bmc_password_file", append(ofBMC("passwordfile"), "passwordfile")},
	{"bmc_password_env", append(ofBMC("passwordenv"), "passwordenv")},
	{"bmc_insecure", ofBMC("insecure")},
	{labelsField, strings.Fields(`labels nodelabels`)},
	{"taints", strings.Fields(`taints nodetaints`)},
	{"vlan", strings.Fields(`vlan vlanid vlantag`)},
	{"mtu", strings.Fields(`mtu`)},
	{"bond_members", strings.Fields(`bondmembers bondinterfaces bondslaves`)},
	{"bond_mode", strings.Fields(`bondmode`)},
	{"kernel_args", strings.Fields(`kernelargs kernelarguments kargs`)},
	{"ip_from", strings.Fields(`ipfrom`)},
	{"secure_boot", strings.Fields(`secureboot`)},
	{"encrypt", strings.Fields(`encrypt`)},
	{"loader", strings.Fields(`loader`)},
	{"tpm_key", strings.Fields(`tpmkey`)},
}

type ranked struct {
	field field
	rank  int
}

var byHeading = func() map[string]ranked {
	all := map[string]ranked{}
	for _, c := range columns {
		for rank, heading := range c.headings {
			all[heading] = ranked{c.field, rank}
		}
	}
	return all
}()

const (
	nicWords = `(nic|port|lom|ocp|slot|lan|eth|ethernet|en[ops]\d+[a-z\d]*?|embedded|integrated|onboard|host|node|server|data|pxe|boot|primary|second|secondary|2nd|third|other|additional|\d)*`
	// maxHeading keeps a line that was split at the wrong separator from being studied.
	maxHeading = 80
)

// These match headings that are folded.
var (
	nicMAC   = regexp.MustCompile(`^` + nicWords + `(macs?|macaddr|macadresse|macaddress|macaddresses)` + nicWords + `$`)
	bmcName  = regexp.MustCompile(`^(` + strings.ReplaceAll(bmcNames, " ", "|") + `)\d*$`)
	aboutBMC = regexp.MustCompile(strings.ReplaceAll(bmcNames, " ", "|"))
	aboutMAC = regexp.MustCompile(`mac($|[^h])`)
	password = regexp.MustCompile(`passw|pwd|pass$|pw$|secret|credential|kennwort|motdepasse|contraseña`)
	portName = regexp.MustCompile(`^(nic|port|interface|mac)?(name|type)?$`)
	// consent are the keys that decide whether a disk is written, or may hold a secret.
	consent = regexp.MustCompile(`^(overwrite|adopt|boot|then|waive|vars)$`)
)

var headingRemark = regexp.MustCompile(`(?i)\( *(optional|required) *\)$`)

// fold keeps a heading's letters and digits. A remark in brackets counts where it is
// part of a name, as in "MAC (eth0)", and may say "optional".
func fold(heading string) string {
	if len(heading) > maxHeading {
		return ""
	}
	if strings.HasSuffix(heading, ")") {
		heading = headingRemark.ReplaceAllString(heading, "")
	}
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, heading)
}

func isMACHeading(folded string) bool {
	return byHeading[folded].field == macField || nicMAC.MatchString(folded)
}

// layout says what the columns under a header hold.
type layout struct {
	header record
	// macs has the columns of the host's MACs, with the one that it boots from first.
	macs    []int
	columns map[field]int
	// bmcs may hold a BMC's MAC, and ports may say that a row is about a BMC.
	bmcs, ports []int
	passwords   bool
	// exported is true for the sheet of `bootd export csv`.
	exported bool
}

// known counts the columns that are read. Without a MAC none is.
func (l layout) known() int {
	if l.macs == nil {
		return 0
	}
	return len(l.macs) + len(l.columns)
}

// reported is true for what an export has from a machine's inventory. Anyone on the
// network can post one, and a BMC's address in a profile is sent the password.
func (l layout) reported(folded string) bool {
	return l.exported && (folded == "bmcaddress" || folded == "othermacs")
}

func layoutOf(header record) layout {
	l := layout{header: header, columns: map[field]int{}}
	l.exported = slices.ContainsFunc(header.cells, func(heading string) bool { return fold(heading) == "lastaddress" })
	rank := func(column int) int {
		if known, found := byHeading[fold(header.cells[column])]; found {
			return known.rank
		}
		return len(byHeading)
	}
	for i, heading := range header.cells {
		folded := fold(heading)
		known, found := byHeading[folded]
		other, taken := l.columns[known.field]
		switch {
		case folded == "", l.reported(folded):
		case isMACHeading(folded):
			l.macs = append(l.macs, i)
		case found && (!taken || known.rank < rank(other)):
			l.columns[known.field] = i
		case found:
		case password.MatchString(folded):
			l.passwords = true
		case aboutBMC.MatchString(folded) && aboutMAC.MatchString(folded):
			l.bmcs = append(l.bmcs, i)
		case portName.MatchString(folded):
			l.ports = append(l.ports, i)
		}
	}
	slices.SortStableFunc(l.macs, func(a, b int) int { return rank(a) - rank(b) })
	return l
}

func (l layout) read() []int {
	read := slices.Clone(l.macs)
	for _, column := range l.columns {
		read = append(read, column)
	}
	slices.Sort(read)
	return read
}

// checkTwins refuses two columns under a heading that is read. The second may be a BMC's.
func (l layout) checkTwins() error {
	counts := map[string]int{}
	for _, heading := range l.header.cells {
		counts[fold(heading)]++
	}
	for _, column := range l.read() {
		if heading := l.header.cells[column]; counts[fold(heading)] > 1 {
			return fmt.Errorf("row %d: two columns are headed %s: rename the one that bootd should not read", l.header.number, yamlfile.Show(heading))
		}
	}
	return nil
}
