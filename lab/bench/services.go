package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/hall"
)

const (
	domain          = "okd.example.com"
	clusterSettings = hall.Settings + "cluster: {name: okd, base_domain: example.com}\n"
	ingress         = "http://" + boxAddress
	pagePath        = "/page.html"
)

func dnsAnswers(t *track) error {
	site, err := t.box.Bootd(clusterSettings)
	if err != nil {
		return err
	}
	var hosts, questions strings.Builder
	fmt.Fprintf(&hosts, "%s api-int.%s\n", boxAddress, domain)
	for i, m := range t.hall.Machines(0, 1000) {
		name, address := fmt.Sprint("w", i), fmt.Sprintf("10.16.%d.%d", 1+i/250, i%250)
		fmt.Fprintf(&hosts, "%s %s.%s\n", address, name, domain)
		fmt.Fprintf(&questions, "%s.%s A\napi-int.%[2]s A\napp%[3]d.apps.%[2]s A\n%[4]d.%[5]d.16.10.in-addr.arpa PTR\n", name, domain, i, i%250, 1+i/250)
		// Workers would also have the balancer check a thousand absent backends.
		err = errors.Join(err, site.Write(m.ProfileFile(), "role: discovery\nhostname: "+name+"\nip: "+address+"\n"))
	}
	hostsFile, hostsErr := t.write("hosts", hosts.String())
	questionsFile, questionsErr := t.write("questions", questions.String())
	if err := errors.Join(err, hostsErr, questionsErr); err != nil {
		return err
	}
	if _, err := t.bootd(site).turn(func() (float64, error) { return 0, t.settle(site) }); err != nil {
		return err
	}
	dnsmasq := server{"dnsmasq", 1, func() (func(), error) {
		return t.daemon(t.box, 53, "dnsmasq", fmt.Sprintf("no-resolv\nno-hosts\naddn-hosts=%s\naddress=/apps.%s/%s\nbind-interfaces\nlisten-address=%[3]s\n",
			hostsFile, domain, boxAddress), "--no-daemon --conf-file={}")
	}}
	return t.race("DNS answers/s", each(func() (float64, error) {
		report, err := t.load("dnsperf", "-s", boxAddress, "-d", questionsFile, "-l", t.seconds())
		if err != nil {
			return 0, err
		}
		if _, err := figure(report, `codes:\s+NOERROR (\d+) \(100.00%\)\n`); err != nil {
			return 0, err
		}
		return figure(report, `Queries per second:\s+([\d.]+)`)
	}), t.bootd(site), dnsmasq)
}

// balancedSite has one worker, where nginx serves an image and a small page.
func (t *track) balancedSite(settings string) (*lab.Bootd, error) {
	site, err := t.box.Bootd(settings)
	if err != nil {
		return nil, err
	}
	err = errors.Join(addImage(site), site.Write(pagePath, "hello\n"), site.Write("profiles/52-54-00-00-00-11.yaml", "role: worker\nhostname: backend\nip: "+backendAddress+"\n"))
	if err == nil {
		_, err = t.nginx(t.backend, 80, site.Dir)
	}
	return site, err
}

func (t *track) fetchPage() error {
	_, err := t.load("curl", "--fail", "--silent", "--show-error", "--max-time", "10", "--noproxy", "*", ingress+pagePath)
	return err
}

func balancer(t *track) error {
	site, err := t.balancedSite(clusterSettings)
	if err != nil {
		return err
	}
	haproxy := func(target float64) server {
		return server{"HAProxy", target, func() (func(), error) {
			return t.daemon(t.box, 80, "haproxy", `global
				maxconn 4000
			listen ingress
				bind `+boxAddress+`:80
				mode tcp
				option splice-auto
				balance source
				timeout connect 10s
				timeout client 1m
				timeout server 1m
				server worker `+backendAddress+":80 check inter 1s\n", "-db -f {}")
		}}
	}
	whenUp := func(client func() (float64, error)) func(server) (float64, error) {
		return each(func() (float64, error) {
			if err := t.eventually(t.fetchPage); err != nil {
				return 0, err
			}
			return client()
		})
	}
	if err := t.race("balancer: MB/s", whenUp(t.megabytes("--connections", "16", ingress+imagePath)), t.bootd(site), haproxy(0.9)); err != nil {
		return err
	}
	return t.race("balancer: new connections/s",
		whenUp(t.requests("--connections", "50", "--header", "Connection: close", ingress+pagePath)), t.bootd(site), haproxy(1))
}
