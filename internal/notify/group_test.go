package notify

import (
	"net/netip"
	"testing"

	"github.com/bootd/bootd/internal/failover"
	"github.com/bootd/bootd/internal/store/etcd"
)

func TestAFailoverAndALostStandbyAreNews(t *testing.T) {
	a := etcd.Box{Name: etcd.Name{Address: netip.MustParseAddr("198.18.0.2")}}
	b := etcd.Box{Name: etcd.Name{Address: a.Address.Next()}}
	stale := etcd.Box{Name: b.Name, FilesDiffer: true}
	for _, c := range []struct {
		boxes []etcd.Box
		want  string
	}{
		{[]etcd.Box{a, b}, "redundant 198.18.0.2"},
		{[]etcd.Box{b, a}, "redundant 198.18.0.3"},
		{[]etcd.Box{a}, "alone 198.18.0.2"},
		{[]etcd.Box{a, stale}, "alone 198.18.0.2"},
	} {
		got := Site{Group: &failover.Status{Self: c.boxes[0].Name, Boxes: c.boxes}}.observe()
		if len(got) != 1 || got[0].state != c.want || got[0].event.Kind != KindFailover {
			t.Errorf("got %+v, want %s", got, c.want)
		}
	}
}
