package appliance

import (
	"context"
	"errors"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
)

func TestOnlyAServiceThatChangesOrFailsIsStartedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		s, opened, fail, slow := newSupervisor(), map[string]int{}, make(chan error), make(chan struct{})
		defer s.close()
		defer cancel()
		named := func(name, key string, serve func(context.Context) error) service {
			return service{name: name, key: key, open: func() (*instance, error) { opened[name]++; return &instance{serve: serve}, nil }}
		}
		round := func(key string, want map[string]int) {
			t.Helper()
			synctest.Wait()
			s.reconcile(ctx, []service{
				named("steady", "", loop(idle).serve),
				named("keyed", key, loop(idle).serve),
				named("slow", key, func(ctx context.Context) error { <-ctx.Done(); <-slow; return nil }),
				named("failing", "", func(context.Context) error { return <-fail }),
			})
			if !maps.Equal(opened, want) {
				t.Errorf("opened %v, want %v", opened, want)
			}
		}
		defer close(fail)
		round("a", map[string]int{"steady": 1, "keyed": 1, "slow": 1, "failing": 1})
		round("b", map[string]int{"steady": 1, "keyed": 2, "slow": 1, "failing": 1})
		close(slow)
		fail <- errors.New("broken")
		round("b", map[string]int{"steady": 1, "keyed": 2, "slow": 2, "failing": 2})
		if err := s.faults["failing"]; err == nil || !strings.Contains(err.Error(), "broken") {
			t.Errorf("the fault is %v", err)
		}
		round("b", map[string]int{"steady": 1, "keyed": 2, "slow": 2, "failing": 2})
		if err := s.faults["failing"]; err != nil {
			t.Errorf("the fault stays: %v", err)
		}
	})
}
