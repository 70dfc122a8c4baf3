package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/beevik/ntp"
	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/internal/site/config"
)

// maxSkew is the one by which a machine is held for its clock.
const maxSkew = 5 * time.Minute

const setClock = "set this box's clock, as with `timedatectl set-ntp true` or `date --set`"

func (e *exam) checkClock(_ context.Context, c *Check) {
	c.describe("%s", e.Now().UTC().Format(time.DateTime+" MST"))
	for _, server := range e.cfg.Network.NTP {
		// Without the address, bootd cannot be told from another server, nor reach one.
		if server == e.cfg.Address || !e.cfg.Address.IsValid() {
			continue
		}
		reply, err := ntp.QueryWithOptions(server.String(), ntp.QueryOptions{Timeout: answerTimeout})
		if err == nil {
			err = reply.Validate()
		}
		if err != nil {
			c.add(Warning, fmt.Sprintf("the time server %s gives no time (%v)", server, err), "start it, or correct `network.ntp`")
			continue
		}
		if skew := e.Now().Sub(reply.Time).Round(time.Second); skew.Abs() > maxSkew {
			direction := map[bool]string{true: "ahead of", false: "behind"}[skew > 0]
			c.add(Failed, fmt.Sprintf("this box is %s %s the time server %s, so nodes would find certificates not valid", skew.Abs(), direction, server), setClock+"; or that server's")
		} else {
			c.Detail += ", as " + server.String() + " says too"
		}
		return
	}
	// A box without a battery starts in the past.
	for _, name := range []string{"state/bootd.db", "cluster/bootstrap.ign", config.FileName} {
		if info, err := os.Stat(filepath.Join(e.Dir, name)); err == nil && info.ModTime().Sub(e.Now()) > maxSkew {
			c.add(Warning, fmt.Sprintf("%s was written at %s, which is still to come", name, info.ModTime().UTC().Format(time.DateTime+" MST")), "if the time above is wrong, "+setClock)
			return
		}
	}
	if state, err := unix.Adjtimex(&unix.Timex{}); err == nil && state == unix.TIME_ERROR {
		c.Detail += "; no time service keeps it, so see that it is right"
	}
}
