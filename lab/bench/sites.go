package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/hall"
)

const (
	groupButane  = "profiles/groups/worker.bu"
	butaneHeader = "variant: fcos\nversion: 1.5.0\n"
)

// A variety says where a group's Butane names its host, if at all.
type variety struct{ name, file, unit, path string }

var (
	plainText = variety{"plain", "a host", "a host", "host"}
	inFile    = variety{"a variable in a file", "{{ .hostname }}", "a host", "host"}
	inUnit    = variety{"a variable in a unit", "a host", "{{ .hostname }}", "host"}
	inPath    = variety{"a variable in a path", "a host", "a host", "{{ .hostname }}"}
)

// butane gives a config with a unit and a file. It ends in the list of files.
func (v variety) butane() string {
	return butaneHeader + fmt.Sprintf(`systemd:
  units:
    - name: greet.service
      enabled: true
      contents: |
        [Service]
        ExecStart=/usr/bin/echo %s
        [Install]
        WantedBy=multi-user.target
storage:
  files:
    - path: /etc/motd.d/%s
      contents:
        inline: This is %s, and bootd has installed it. Changes made by hand will be lost.
`, v.unit, v.path, v.file)
}

// workers makes a site with a profile for each of count machines.
func (t *track) workers(count int) (*lab.Bootd, []*hall.Machine, error) {
	site, err := t.box.Bootd(hall.Settings)
	if err != nil {
		return nil, nil, err
	}
	machines := t.hall.Machines(0, count)
	return site, machines, hall.Furnish(t.ctx, site, 1, machines)
}

// writeRandom saves a file that cannot be compressed.
func writeRandom(site *lab.Bootd, name string, size int64) error {
	f, err := os.Create(filepath.Join(site.Dir, name))
	if err != nil {
		return err
	}
	_, err = io.CopyN(f, rand.Reader, size)
	return errors.Join(err, f.Close())
}

// largeLocalFile measures a start until every host is listed, which takes every merge.
func largeLocalFile(t *track) error {
	var plain cost
	for _, v := range []variety{plainText, inFile, inUnit, inPath} {
		site, _, err := t.workers(40)
		if err != nil {
			return err
		}
		text := v.butane() + "    - {path: /opt/large, contents: {local: large.bin}}\n"
		if err := errors.Join(site.Write(groupButane, text), writeRandom(site, "profiles/groups/large.bin", 2e6)); err != nil {
			return err
		}
		c, err := t.costOfStart(site, func() error {
			_, err := client.Client{Dir: site.Dir}.Hosts(t.ctx)
			return err
		})
		if err != nil {
			return err
		}
		site.Kill()
		if v == plainText {
			plain = c
			fmt.Printf("40 hosts and a 2 MB local file\n  %s: %s\n", v.name, c)
			continue
		}
		fmt.Printf("  %s: %s; within twice the plain case: %s\n", v.name, c, verdict(c.cpu <= 2*plain.cpu && c.peakMB <= 2*plain.peakMB))
	}
	return nil
}

func manyProfiles(t *track) error {
	for _, v := range []variety{plainText, inFile, inUnit} {
		if err := t.manyProfiles(v, 10_000); err != nil {
			return err
		}
	}
	// Each host costs a translation, so 10,000 would take minutes.
	return t.manyProfiles(inPath, 1000)
}

func (t *track) manyProfiles(v variety, count int) error {
	site, machines, err := t.workers(count)
	if err != nil {
		return err
	}
	if err := site.Write(groupButane, v.butane()); err != nil {
		return err
	}
	check, said, err := t.costOfCommand(site, "check", "--no-probe")
	if err != nil {
		return err
	}
	if want := fmt.Sprintf("Profiles: %d. Problems: 0.", count); lastLine(said) != want {
		return fmt.Errorf("check says %q, not %q", lastLine(said), want)
	}
	// The targets are for 10,000 profiles.
	within := func(seconds, target float64) string {
		target *= float64(count) / 10_000
		return fmt.Sprintf("within %g s: %s", target, verdict(seconds <= target))
	}
	fmt.Printf("%d profiles, %s\n  check: %s; %s\n", count, v.name, check, within(check.took.Seconds(), 5))

	last := machines[len(machines)-1]
	start, err := t.costOfStart(site, t.configHas(site, last, "/etc/motd"))
	if err != nil {
		return err
	}
	defer site.Kill()
	fmt.Printf("  start: %s; %s\n", start, within(start.took.Seconds(), 2))
	if err := t.settle(site); err != nil {
		return err
	}
	var edits []float64
	for round := range t.rounds {
		path, saved := fmt.Sprint("/etc/edit-", round), time.Now()
		if err := site.Write(groupButane, v.butane()+"    - {path: "+path+"}\n"); err != nil {
			return err
		}
		if err := t.eventually(t.configHas(site, last, path)); err != nil {
			return err
		}
		edits = append(edits, time.Since(saved).Seconds())
	}
	fmt.Printf("  the group's edit: %s s; %s\n", spread(edits), within(median(edits), 1))
	return nil
}

// configHas gives a check that a machine's Ignition config has a path.
func (t *track) configHas(site *lab.Bootd, m *hall.Machine, path string) func() error {
	return func() error {
		config, err := client.Client{Dir: site.Dir}.Ignition(t.ctx, m.MAC.String())
		if err == nil && !strings.Contains(string(config.Config), path) {
			// Each answer costs a merge, which must not crowd out the work that is measured.
			time.Sleep(20 * time.Millisecond)
			err = fmt.Errorf("the config of %s lacks %s", m.MAC, path)
		}
		return err
	}
}

func editsBesideLargeFiles(t *track) error {
	const local = "    - {path: /opt/large, contents: {local: large.bin}}\n"
	var files strings.Builder
	for i := range 10_000 {
		files.WriteString(ignitionFile(i))
	}
	for _, large := range []struct{ name, ending, text string }{
		{"Butane with a 30 MB local file", ".bu", plainText.butane() + local},
		{"template with a 30 MB local file", ".bu", inFile.butane() + local},
		{".ign with 10,000 files", ".ign", ignitionHead + files.String() + ignitionTail},
	} {
		edits, err := t.editsBeside(large.ending, large.text)
		if err != nil {
			return err
		}
		fmt.Printf("An edit while another host's %s loads: %s ms; each within 250 ms: %s\n", large.name, spread(edits), verdict(slices.Max(edits) <= 250))
	}
	return nil
}

// editsBeside gives one host a file, and times edits of another while that loads.
func (t *track) editsBeside(ending, text string) (milliseconds []float64, err error) {
	site, machines, err := t.workers(2)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(writeRandom(site, "profiles/large.bin", 30e6), site.Serve(t.ctx)); err != nil {
		return nil, err
	}
	defer site.Kill()
	if err := site.Write(strings.TrimSuffix(machines[0].ProfileFile(), ".yaml")+ending, text); err != nil {
		return nil, err
	}
	time.Sleep(100 * time.Millisecond)
	if milliseconds, err = t.timeEdits(site, machines[1]); err != nil {
		return nil, err
	}
	return milliseconds, t.eventually(func() error {
		host, err := client.Client{Dir: site.Dir}.Host(t.ctx, machines[0].MAC.String())
		if err == nil && host.Reason != "" {
			err = errors.New(host.Reason)
		}
		return err
	})
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndex(text, "\n")+1:]
}
