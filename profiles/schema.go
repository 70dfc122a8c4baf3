package profiles

import (
	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

// SchemaLine starts a new file. Its path holds in discovered/ and in profiles/.
var SchemaLine = yamlfile.SchemaLine("../schemas/profile.json")

// HostSchema describes a host's file.
func HostSchema() yamlfile.Schema {
	fields, text := sharedFields(), yamlfile.TextSchema
	fields["mac"] = text.OrList().Is("The machine's MACs, in quotes. The default is the MAC in the file's name.")
	fields["hostname"] = text.Is("The host's name.")
	fields["ip"] = text.Is("The host's fixed IPv4 address.")
	fields["group"] = text.Is("The name of a file in profiles/groups, without its ending.")
	fields["tpm_key"] = text.Is("The fingerprint of the only TPM that may install as this host.")
	return yamlfile.Document("A host's profile for bootd.", fields)
}

// GroupSchema describes a group's file.
func GroupSchema() yamlfile.Schema {
	fields := sharedFields()
	fields["hostname"] = yamlfile.TextSchema.Is("A pattern that numbers the members, such as worker-{n:02}.")
	fields["ip"] = yamlfile.TextSchema.Is("A range for the members' addresses, such as 198.18.0.21-198.18.0.60.")
	return yamlfile.Document("A group of hosts for bootd.", fields)
}

func sharedFields() yamlfile.Fields {
	text, flag := yamlfile.TextSchema, yamlfile.BoolSchema
	anyKeys := yamlfile.Schema{Type: []string{"object", "null"}, Others: yamlfile.Either(text, flag)}
	roles := yamlfile.Words(boot.RoleBootstrap, boot.RoleControlPlane, boot.RoleWorker, boot.RoleDiscovery, boot.RoleIgnore, "master")
	taint := yamlfile.Object(yamlfile.Fields{"key": text, "value": yamlfile.Either(text, flag), "effect": yamlfile.Words(effects...)})
	tang := yamlfile.Object(yamlfile.Fields{"url": text, "thumbprint": text.Is("What tang-show-keys prints on the server.")})
	encrypt := yamlfile.Object(yamlfile.Fields{"tpm2": flag, "tang": tang.OrList()})
	return yamlfile.Fields{
		"role":              roles.Is("What the machine is to be. The first three install it."),
		"cluster":           text.Is("The name of its cluster, in a site with several."),
		"then":              yamlfile.Words(boot.RoleWorker, boot.RoleControlPlane).Is("The role that a bootstrap host is reinstalled with."),
		"ip_from":           yamlfile.Words("static", "dhcp").Is("dhcp if the site's own DHCP server reserves the address."),
		"disk":              diskSchema(),
		"root_device_hints": diskSchema(),
		"rootDeviceHints":   diskSchema(),
		"overwrite":         flag.Is("Lets the install destroy data without an order, but never another install."),
		"adopt":             flag.Is("Keeps a CoreOS that is on the disk already as this host's install."),
		"encrypt":           yamlfile.Either(yamlfile.Words("tpm2", "none"), yamlfile.Schema{Enum: []any{false}}, encrypt).Is("What unlocks an encrypted root filesystem."),
		"kernel_args":       text.OrList().Is("More kernel arguments for discovery and the installer."),
		"secure_boot":       flag.Is("Whether the machine enforces Secure Boot."),
		"loader":            text.OrList().Is("Files in assets/loaders to offer in place of bootd's iPXE."),
		"boot":              yamlfile.Words("once", "always").Is("always serves the host's own script at every boot, with no order."),
		"waive":             yamlfile.Words(checks...).OrList().Is("Checks that do not hold the host."),
		"network":           networkSchema(),
		"labels":            anyKeys.Is("Labels for its Kubernetes node."),
		"taints":            yamlfile.Either(text, taint).OrList().Is("Taints for its node, such as dedicated=storage:NoSchedule."),
		"vars":              anyKeys.Is("Variables for templates."),
		"bmc": yamlfile.Object(yamlfile.Fields{
			"address":        text.Is("A URL that starts with redfish://, redfish+http:// or ipmi://."),
			"username":       text,
			"password_file":  text.Is("A file that holds the password, from the site directory."),
			"password_env":   text.Is("A variable of bootd's environment that holds the password."),
			"insecure":       flag.Is("Accepts a certificate that no CA vouches for, and pins the first."),
			"check_identity": flag.Is("false uses the BMC even if its serial and UUID are not the host's."),
		}).Is("How to reach its management controller."),
	}
}

func diskSchema() yamlfile.Schema {
	text, flag := yamlfile.TextSchema, yamlfile.BoolSchema
	hints := yamlfile.Fields{
		"auto":       flag.Is("Lets bootd choose among several disks."),
		"mirror":     flag.Is("Installs to a RAID 1 of the two disks that match."),
		"rotational": flag,
	}
	for _, hint := range new(Disk).textHints() {
		hints[hint.key] = text
	}
	// Metal3's names, as it spells them too.
	for _, key := range []string{"device_name", "deviceName", "serial_number", "serialNumber", "wwnWithExtension", "wwnVendorExtension"} {
		hints[key] = text
	}
	for _, key := range []string{"min_size_gb", "min_size_gigabytes", "minSizeGigabytes"} {
		hints[key] = yamlfile.NumberSchema.Is("The least size, in GiB.")
	}
	return yamlfile.Either(yamlfile.Words("auto"), text, yamlfile.Object(hints)).Is("The disk to install to: auto, a path under /dev, or hints that must all match.")
}

func networkSchema() yamlfile.Schema {
	text, flag := yamlfile.TextSchema, yamlfile.BoolSchema
	options := yamlfile.Fields{}
	for _, name := range bondOptions {
		options[name] = text
	}
	bond := yamlfile.Object(yamlfile.Fields{
		"members": text.OrList().Is("Interface names or MACs, or auto."),
		"mode":    yamlfile.Either(yamlfile.Words(bondModes...), yamlfile.NumberSchema),
		"options": yamlfile.Object(options).Is("The bonding driver's other options."),
		"early":   flag.Is("Bonds the installer too, for a switch that forces it."),
	})
	numberOrNone := yamlfile.Either(yamlfile.NumberSchema, yamlfile.Words("none"))
	return yamlfile.Object(yamlfile.Fields{
		"vlan": numberOrNone.Is("The VLAN of the installed system."),
		"mtu":  numberOrNone,
		"bond": yamlfile.Either(yamlfile.Words("auto", "none"), flag, yamlfile.Schema{Type: []string{"array"}, Items: &text}, bond),
	}).Is("How the installed system is connected.")
}
