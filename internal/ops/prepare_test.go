package ops_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/lab/coretest"
	"github.com/bootd/bootd/lab/installer"
	"github.com/bootd/bootd/lab/mirror"
)

const okdSection = "cluster:\n  name: okd\n  base_domain: example.com\n"

func unprepared(t *testing.T, settings string) *coretest.Site {
	s := coretest.New(t, "network: {cidr: 198.18.0.0/24, gateway: 198.18.0.254}\n"+okdSection+settings)
	s.Must(os.RemoveAll(s.Path("cluster")))
	return s
}

func TestAProposalToPrepareNamesAllThatIsMissing(t *testing.T) {
	t.Parallel()
	s := unprepared(t, "  pull_secret: pull.json\n  installer: nowhere/openshift-install\n")
	shown, err := s.Ops.ProposePrepare("", false)
	s.Must(err)
	want := []string{"no host has the role control-plane", "cluster.pull_secret", "cluster.installer"}
	if len(shown.Faults) != len(want) {
		t.Fatalf("the faults are %q", shown.Faults)
	}
	for i, fault := range shown.Faults {
		if !strings.Contains(fault, want[i]) {
			t.Errorf("got %q, want %q", fault, want[i])
		}
	}
	if _, err := s.Ops.Prepare(t.Context(), "", false); err == nil || len(s.Ops.Operations()) > 0 {
		t.Errorf("it began all the same: %v", err)
	}
}

// preparable gives a site that has all that a preparation needs, and where its images are.
func preparable(t *testing.T) (*coretest.Site, *mirror.Server) {
	t.Parallel()
	images := mirror.New(t)
	program, err := installer.Build(t.TempDir(), images.SCOS(images.URL, "", "9.0.20250510-0"))
	s := unprepared(t, "  installer: "+program+"\n")
	s.Must(err)
	for n := range 3 {
		s.Write(fmt.Sprintf("profiles/02-00-00-00-00-0%d.yaml", n+1), fmt.Sprintf("{role: control-plane, hostname: cp%d, ip: 198.18.0.1%[1]d}", n))
	}
	return s, images
}

// beginHanging gives a preparation that hangs in the download of its images.
func beginHanging(s *coretest.Site, images *mirror.Server) (id string) {
	images.Requests()
	images.Break(func(_ http.ResponseWriter, r *http.Request, _ []byte) bool {
		<-r.Context().Done()
		return true
	})
	op, err := s.Ops.Prepare(s.Context(), "", false)
	s.Must(err)
	s.Background(s.Ops.Run)
	s.Eventually("it asks for an image", func() bool { return len(images.Requests()) > 0 })
	return op.ID
}

func TestABoxThatBecomesAStandbyStopsItsPreparation(t *testing.T) {
	s, images := preparable(t)
	s.Box = netip.MustParseAddr("198.18.0.2")
	s.Restart()
	beginHanging(s, images)
	s.Shared.Standby.Store(true)
	s.Eventually("its workspace is gone", func() bool {
		left, _ := filepath.Glob(s.Path(".prepare-*"))
		return len(left) == 0
	})
}

func TestAPreparationIsWholeOrLeavesNothing(t *testing.T) {
	s, images := preparable(t)
	ends := func(id string, state ops.State, prepared bool) {
		t.Helper()
		finish(s)
		op, _ := s.Ops.Operation(id)
		left, _ := filepath.Glob(s.Path(".prepare-*"))
		if op.State != state || has(s, "cluster/bootstrap.ign") != prepared || len(left) > 0 {
			t.Fatalf("it has left %v, and is %+v", left, op)
		}
	}

	id := beginHanging(s, images)
	if _, err := s.Ops.Prepare(t.Context(), "", false); err == nil || !strings.Contains(err.Error(), "is under way") {
		t.Errorf("a second gave %v", err)
	}
	_, err := s.Ops.Cancel(t.Context(), id)
	s.Must(err)
	ends(id, ops.Cancelled, false)

	id = beginHanging(s, images)
	s.RuntimeDir += "/after-a-reboot"
	s.Crash()
	ends(id, ops.Failed, false)

	// The first crash is in the download, and the second before its end is stored.
	id = beginHanging(s, images)
	s.Crash()
	images.Break(nil)
	failFrom(s, 0)
	s.Background(s.Ops.Run)
	s.Eventually("the files are in place", func() bool { return has(s, "cluster/metadata.json") })
	made, err := os.ReadFile(s.Path("cluster/metadata.json"))
	s.Must(err)
	s.Crash()
	ends(id, ops.Done, true)
	if now, _ := os.ReadFile(s.Path("cluster/metadata.json")); string(now) != string(made) {
		t.Error("the cluster was made twice")
	}
}
