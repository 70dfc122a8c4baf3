package backup

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"
)

func TestOnlyAVerifiedArchiveBecomesANewFileOutsideTheSite(t *testing.T) {
	site, out := t.TempDir(), t.TempDir()
	snapshot, err := Source{Dir: site}.Capture(time.Now())
	if err != nil {
		t.Fatal(err)
	}
	create := func(file string, write func(io.Writer) error) error {
		return CreateFile(file, site, func(w io.Writer) error {
			_, err := WriteVerified(t.Context(), w, write)
			return err
		})
	}
	if err := create(out+"/good", snapshot.Write); err != nil {
		t.Fatal(err)
	}
	for want, err := range map[string]error{
		"exists: name a new file": create(out+"/good", snapshot.Write),
		"inside the site":         create(site+"/new", snapshot.Write),
		"a directory that exists": create(out+"/none/new", snapshot.Write),
		"not a bootd backup":      create(out+"/empty", func(io.Writer) error { return nil }),
		"it broke off":            create(out+"/broken", func(io.Writer) error { return errors.New("it broke off") }),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if left, _ := os.ReadDir(out); len(left) != 1 {
		t.Errorf("these were left: %v", left)
	}
}
