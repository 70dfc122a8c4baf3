package client

import (
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
)

func FuzzEventStream(f *testing.F) {
	f.Add("event: hosts\ndata: []\n\n: alive\n\nevent: gone\ndata: {\"mac\":\"52:54:00:aa:bb:01\"}\n\n")
	f.Add("event: host\r\ndata: {\"mac\":\"52:54:00:aa:bb:01\",\"state\":\"new\"}\r\n\r\nevent: later\ndata: 1\n\nevent: entry\ndata: {")
	f.Add("event: cluster\ndata: {}\n\nevent: host\ndata: null\n\n")
	f.Add("event: gone\ndata: {}\n\n")
	f.Fuzz(func(t *testing.T, stream string) {
		err := Client{}.readEvents(t.Context(), strings.NewReader(stream), func(e admin.Event) error {
			set := []bool{e.Hosts != nil, e.Host != nil, e.Gone != boot.MAC{}, e.Entry != nil, e.Cluster != nil, e.Operation != nil, e.Problems != nil}
			if len(slices.DeleteFunc(set, func(is bool) bool { return !is })) != 1 {
				t.Errorf("not exactly one field is set: %+v", e)
			}
			return nil
		})
		if err == nil {
			t.Error("the stream ended with no error")
		}
	})
}
