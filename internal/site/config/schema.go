package config

import "github.com/bootd/bootd/internal/site/yamlfile"

// Schema describes bootd.yaml.
func Schema() yamlfile.Schema {
	type fields = yamlfile.Fields
	text, number, flag, object := yamlfile.TextSchema, yamlfile.NumberSchema, yamlfile.BoolSchema, yamlfile.Object
	// YAML 1.1 tools rewrite a bare off as false.
	off := yamlfile.Schema{Enum: []any{false}}
	addresses := text.Is("Two addresses with a dash between them. For mode server only.")
	return yamlfile.Document("bootd's settings.", fields{
		"interface": text.Is("The interface on the network that machines boot from."),
		"network": object(fields{
			"cidr":       text.Is("The default is the interface's own network."),
			"gateway":    text,
			"dns":        text.OrList().Is("With a cluster, the default is bootd."),
			"ntp":        text.OrList().Is("With a cluster, the default is bootd."),
			"forwarders": text.OrList().Is("Where bootd's DNS asks. The default is this box's resolvers."),
			"vlan":       number.Is("Only if the machines' ports carry the PXE VLAN tagged."),
		}).Is("What nodes are told, in every DHCP mode."),
		"dhcp": object(fields{
			"mode":       yamlfile.Either(yamlfile.Words(ModeProxy, ModeServer, ModeOff), off).Is("Only server hands out addresses. The default is proxy."),
			"range":      addresses,
			"lease_time": text.Is("Such as 30m, 12h or 7d."),
			"subnets":    object(fields{"cidr": text, "range": addresses, "gateway": text}).OrList().Is("Networks behind DHCP relays."),
		}),
		"http":        object(fields{"port": number.Is("The port that machines talk to.")}),
		"tftp":        object(fields{"max_block_size": number.Is("For a tunnel: its MTU less 32.")}),
		"secure_boot": flag.Is("Whether machines enforce Secure Boot, unless their profiles say."),
		"loader":      text.OrList().Is("Files in assets/loaders to offer in place of bootd's iPXE."),
		"kernel_args": text.OrList().Is("More kernel arguments for discovery and the installer."),
		"admin": object(fields{
			"listen":     yamlfile.Either(text, off).Is("An address and a port, or off."),
			"names":      text.OrList().Is("More names that the address goes by."),
			"token_file": text.Is("A file that holds the admin token. Without one, bootd makes a token."),
			"tls":        object(fields{"cert": text, "key": text, "self_signed": flag}),
		}).Is("The dashboard, the API and the metrics."),
		"discovery": object(fields{
			"image":   yamlfile.Words(ImageAuto, ImageKickstart, ImageBuiltin).Is("auto is kickstart once its assets are there."),
			"unknown": yamlfile.Words("discover", "ignore").Is("ignore serves only machines with a profile or an install."),
			"kernel":  text.Is("The kernel of the builtin image. The default is this box's newest."),
			"modules": text.Is("That kernel's modules."),
		}),
		"ssh_authorized_keys": text.OrList().Is("Who may log in to machines."),
		"install": object(fields{
			"checks": yamlfile.Words("enforce", "warn").Is("warn lets undersized hardware install."),
			"reboot": yamlfile.Words("auto", "manual").Is("manual leaves restarting machines to you."),
			"build":  text.Is("The SCOS build to install."),
		}),
		"store": object(fields{"etcd": object(fields{
			"endpoints": text.OrList().Is("The client URL of each member, such as https://198.18.0.2:2379."),
			"prefix":    text.Is("Where the site's keys are. The default is /bootd."),
			"tls":       object(fields{"ca": text, "cert": text, "key": text}),
		})}).Is("Where bootd keeps what it has decided. The default is state/bootd.db."),
		"failover": object(fields{
			"address":        text.Is("The address that keepalived moves, and that machines are told."),
			"more_addresses": text.OrList().Is("The clusters' addresses that move with it."),
		}).Is("Several boxes as one appliance. It needs store.etcd."),
		"notify":   object(fields{"url": text, "url_file": text.Is("A file that holds the URL.")}).OrList().Is("Webhooks that hear of trouble."),
		"cluster":  clusterSchema().Is("The cluster that bootd installs and serves."),
		"clusters": clusterSchema().OrList().Is("More clusters, each with its own addresses."),
	})
}

func clusterSchema() yamlfile.Schema {
	type fields = yamlfile.Fields
	text, object := yamlfile.TextSchema, yamlfile.Object
	return object(fields{
		"name":            text,
		"base_domain":     text,
		"release":         text.Is("An OKD release, such as 4.19.0-okd-scos.19."),
		"platform":        yamlfile.Words("none", "baremetal").Is("On baremetal the nodes hold api_address and ingress_address."),
		"api_address":     text.Is("The default is bootd's own address."),
		"ingress_address": text.Is("The default is bootd's own address."),
		"apps_domain":     text,
		"control_planes":  yamlfile.NumberSchema.Is("3, or else 1, 4 or 5."),
		"approve_csrs":    yamlfile.BoolSchema.Is("false leaves the nodes' certificate requests to you."),
		"pull_secret":     text.Is("A file. OKD's own images need none."),
		"trust_bundle":    text.Is("A file with the CA of a proxy or a mirror."),
		"installer":       text.Is("Your own openshift-install."),
		"proxy":           object(fields{"http": text, "https": text, "no_proxy": text.OrList()}),
		"mirrors":         object(fields{"source": text, "mirrors": text.OrList()}).OrList().Is("Registries that hold copies of the images."),
	})
}
