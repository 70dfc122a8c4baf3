package timeline

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
)

func TestHistory(t *testing.T) {
	minute := func(n int) time.Time { return epoch.Add(time.Duration(n) * time.Minute) }
	const installs = "script live-config inventory go-ahead installed "
	type host struct{ installed, ordered time.Time }
	installed := host{installed: minute(4)}
	for _, c := range []struct {
		// kinds come one a minute.
		kinds string
		host  host
		state boot.State
		start int
		want  string
	}{
		{"", host{}, boot.StatePending, 0, ""},
		{"offer script announce inventory offer " + installs + "to-disk joined", installed, boot.StateJoined, 0, "discovery 0, waiting 3, installing 5, starting 9, joined 11"},
		{"offer " + installs, installed, boot.StateInstalled, 0, "installing 0, starting 5"},
		{"script live-config inventory guard script inventory", host{}, boot.StateHeld, 0, "installing 0, waiting 3"},
		{"script live-config go-ahead result script inventory", host{}, boot.StateHeld, 0, "installing 0, waiting 5"},
		{"script live-config go-ahead result " + installs, installed, boot.StateInstalled, 0, "installing 0, starting 8"},
		{"script live-config go-ahead result", host{}, boot.StateFailed, 0, "installing 0, waiting 3"},
		{"to-disk", installed, boot.StateInstalled, 0, "starting 4"},
		{installs + "joined script inventory", installed, boot.StateJoined, 0, "installing 0, starting 4, joined 5"},
		{installs + "order", host{ordered: minute(5)}, boot.StateHeld, 0, "installing 0, starting 4, waiting 5"},
		{installs + installs, installed, boot.StateInstalled, 0, "installing 0, starting 4, installing 5, starting 9"},
		{installs + installs, installed, boot.StateInstalled, 5, "installing 5, starting 9"},
	} {
		var timeline Entries
		for i, kind := range strings.Fields(c.kinds) {
			timeline = timeline.Add(Entry{Time: minute(i), Kind: Kind(kind)})
		}
		var got []string
		spans := History(timeline, c.state, c.host.installed, c.host.ordered).Since(minute(c.start))
		for i, s := range spans {
			got = append(got, fmt.Sprint(s.Stage, " ", s.From.Sub(epoch).Minutes()))
			if last := i == len(spans)-1; last && !s.To.IsZero() || !last && !s.To.Equal(spans[i+1].From) {
				t.Errorf("%s: %s ends at %s", c.kinds, s.Stage, s.To)
			}
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %s", c.kinds, got, c.want)
		}
	}
}
