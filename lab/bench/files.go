package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/loader"
	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/hall"
)

const (
	bootPort  = "http://" + boxAddress + ":8080"
	imagePath = "/assets/large.img"
)

// nginx serves a directory as its guide to static content advises, with no access log.
func (t *track) nginx(host *lab.Host, port int, root string) (func(), error) {
	return t.daemon(host, port, "nginx", fmt.Sprintf(`daemon off; user root; pid %[1]s/nginx.pid;
		worker_processes auto;
		events { worker_connections 8192; }
		http {
			access_log off; sendfile on; tcp_nopush on; keepalive_requests 1000000;
			client_body_temp_path %[1]s/n; proxy_temp_path %[1]s/n; fastcgi_temp_path %[1]s/n; uwsgi_temp_path %[1]s/n; scgi_temp_path %[1]s/n;
			server { listen %d backlog=4096; root %s; }
		}`, t.dir, port, root), "-e stderr -c {}")
}

// wrk gives requests and megabytes a second, and fails if any answer was an error.
func (t *track) wrk(arguments ...string) (requests, megabytes float64, err error) {
	report, err := t.load("wrk", append([]string{"--threads", "1", "--timeout", "10m", "--duration", t.seconds()}, arguments...)...)
	if err == nil && (strings.Contains(report, "Non-2xx") || strings.Contains(report, "Socket errors")) {
		err = fmt.Errorf("wrk saw errors:\n%s", report)
	}
	if err != nil {
		return 0, 0, err
	}
	requests, err = figure(report, `Requests/sec:\s+([\d.]+)`)
	for unit, size := range map[string]float64{"KB": 1 << 10, "MB": 1 << 20, "GB": 1 << 30} {
		if n, err := figure(report, `Transfer/sec:\s+([\d.]+)`+unit); err == nil {
			megabytes = n * size / 1e6
		}
	}
	return requests, megabytes, err
}

func (t *track) requests(arguments ...string) func() (float64, error) {
	return func() (float64, error) {
		requests, _, err := t.wrk(arguments...)
		return requests, err
	}
}

func (t *track) megabytes(arguments ...string) func() (float64, error) {
	return func() (float64, error) {
		_, megabytes, err := t.wrk(arguments...)
		return megabytes, err
	}
}

// addImage puts a gigabyte at imagePath in a site. It is then in the page cache.
func addImage(site *lab.Bootd) error {
	if err := site.Write(imagePath, ""); err != nil {
		return err
	}
	f, err := os.Create(filepath.Join(site.Dir, imagePath))
	if err != nil {
		return err
	}
	_, err = io.CopyN(f, rand.Reader, 1e9)
	return errors.Join(err, f.Sync(), f.Close())
}

func imageToManyClients(t *track) error {
	site, err := t.box.Bootd("")
	if err == nil {
		err = addImage(site)
	}
	if err != nil {
		return err
	}
	nginx := server{"nginx", 0.95, func() (func(), error) { return t.nginx(t.box, 8080, site.Dir) }}
	return t.race("MB/s of a 1 GB image to 50 clients", each(t.megabytes("--connections", "50", bootPort+imagePath)), t.bootd(site), nginx)
}

// scripts has each host's own install script from bootd, and one such script from nginx.
func scripts(t *track) error {
	site, err := t.box.Bootd("")
	if err != nil {
		return err
	}
	machines := t.hall.Machines(0, 10_000)
	if err := hall.Furnish(t.ctx, site, 1, machines); err != nil {
		return err
	}
	// An install script goes only to its machine, so the client takes the MAC of one.
	path := boot.ScriptPath(machines[0].MAC)
	if err := t.giveClientMAC(machines[0].MAC); err != nil {
		return err
	}
	_, err = t.bootd(site).turn(func() (float64, error) {
		script, err := t.load("curl", "--fail", "--silent", "--noproxy", "*", bootPort+path)
		if err == nil && !strings.Contains(script, "live.ign") {
			err = fmt.Errorf("not an install script: %s", script)
		}
		return 0, errors.Join(err, site.Write(path, script), t.settle(site))
	})
	if err != nil {
		return err
	}
	nginx := server{"nginx", 0.6, func() (func(), error) { return t.nginx(t.box, 8080, site.Dir) }}
	load := t.requests("--connections", "50", "--header", "User-Agent: iPXE/1.21.1", bootPort+path)
	return t.race("scripts/s, among 10,000 profiles", each(load), t.bootd(site), nginx)
}

func (t *track) giveClientMAC(mac boot.MAC) error {
	_, setErr := t.client.Run(t.ctx, "ip", "link", "set", "eth0", "address", mac.String())
	_, flushErr := t.box.Run(t.ctx, "ip", "neighbour", "flush", "dev", "eth0")
	return errors.Join(setErr, flushErr)
}

// emptyAnswers shows how much of the scripts' ratio is net/http's.
func emptyAnswers(t *track) error {
	site, err := t.box.Bootd("")
	if err == nil {
		err = site.Write("healthz", "ok\n")
	}
	if err != nil {
		return err
	}
	nginx := server{"nginx", 0.6, func() (func(), error) { return t.nginx(t.box, 8080, site.Dir) }}
	return t.race("fixed answers/s, from /healthz", each(t.requests("--connections", "50", bootPort+"/healthz")), t.bootd(site), nginx)
}

// settle waits for the last good copies that a site's first start writes behind.
func (t *track) settle(site *lab.Bootd) error {
	return t.eventually(func() error {
		profiles, _ := filepath.Glob(filepath.Join(site.Dir, "profiles/*.yaml"))
		copies, _ := filepath.Glob(filepath.Join(site.Dir, "state/last-good/profiles/*.yaml"))
		if len(copies) < len(profiles) {
			time.Sleep(time.Second)
			return fmt.Errorf("%d of %d profiles have a last good copy", len(copies), len(profiles))
		}
		return nil
	})
}

func loaders(t *track) error {
	site, err := t.box.Bootd("")
	if err != nil {
		return err
	}
	file, _ := loader.File(loader.EFIAMD64)
	if _, err := t.write(loader.EFIAMD64, string(file)); err != nil {
		return err
	}
	hpa := func() (func(), error) {
		return t.daemon(t.box, 69, "tftpd-hpa", "", "--foreground --ipv4 --user root --permissive --secure "+t.dir)
	}
	dnsmasq := func() (func(), error) {
		return t.daemon(t.box, 69, "dnsmasq", "port=0\nenable-tftp\nquiet-tftp\ntftp-max=200\ntftp-root="+t.dir+"\n", "--keep-in-foreground --user=root --pid-file= --log-facility=- --conf-file={}")
	}
	load := each(func() (float64, error) {
		var fetching errgroup.Group
		machines, start := t.hall.Machines(0, 100), time.Now()
		for i, m := range machines {
			m.Address = netip.AddrFrom4([4]byte{10, 16, 1, byte(i)})
			fetching.Go(func() error {
				size, err := m.TFTP(t.ctx, loader.EFIAMD64)
				if err == nil && size != len(file) {
					err = fmt.Errorf("got %d bytes of %d", size, len(file))
				}
				return err
			})
		}
		err := fetching.Wait()
		return float64(len(machines)) / time.Since(start).Seconds(), err
	})
	if err := t.race("loaders/s, as UEFI asks", load, t.bootd(site), server{"tftpd-hpa", 1.3, hpa}, server{"dnsmasq", 1.3, dnsmasq}); err != nil {
		return err
	}
	t.hall.Window = 1
	return t.race("loaders/s, in lockstep", load, t.bootd(site), server{"tftpd-hpa", 1, hpa}, server{"dnsmasq", 1, dnsmasq})
}
