//go:build real

package hall_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/hall"
	"github.com/bootd/bootd/lab/image"
)

func TestMain(m *testing.M) {
	if err := lab.Enter(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

// The benchmark has the storm's times and memory. This has its outcome.
func TestAHallInstallsOnceAndThenStartsFromItsDisks(t *testing.T) {
	ctx := t.Context()
	l, err := lab.New(image.Set{})
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%v\n%s", err, l.Tails(20))
		}
	}
	must(err)
	defer l.Close()
	network, err := l.Network()
	must(err)
	box, err := l.Host(network, hall.Box)
	must(err)
	h, err := hall.New(ctx, l, network, box)
	must(err)
	defer h.Close()
	bootd, err := box.Bootd(hall.Settings)
	must(err)
	machines := h.Machines(0, 300)
	must(hall.Furnish(ctx, bootd, 256<<10, machines))
	must(bootd.Serve(ctx))

	must(hall.Storm(ctx, machines, time.Second, hall.Installed))
	must(hall.Storm(ctx, machines, 0, hall.FromDisk))

	hosts, err := bootd.Hosts(ctx)
	must(err)
	if len(hosts) != len(machines) {
		t.Fatalf("bootd knows %d hosts", len(hosts))
	}
	addresses := map[string]bool{}
	for i, host := range hosts {
		if m := machines[i]; host.State != "installed" || host.IP != m.Address.String() || addresses[host.IP] || m.Writes != 1 {
			t.Errorf("%+v is %+v", m, host)
		}
		addresses[host.IP] = true
	}
}
