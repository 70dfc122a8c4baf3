package disk

import (
	"bytes"
	"fmt"
	"io"
	"slices"
)

// Medium is an open disk.
type Medium interface {
	io.ReaderAt
	io.WriterAt
	// Sync returns once all writes are on the disk, and later reads will come from there.
	Sync() error
	// Geometry gives the bytes of the disk, and those of a sector.
	Geometry() (size, sector int64)
}

// Wipe clears what [Clear] does, and reads each of those places back.
func Wipe(m Medium) error {
	im := image{r: m}
	im.size, im.sector = m.Geometry()
	steps := im.clearingSteps(nil)
	if err := clearTogether(clearing{m, steps}); err != nil {
		return err
	}
	for _, e := range slices.Concat(steps[:]...) {
		data, err := im.read(e.start, e.end-e.start)
		if err != nil {
			return err
		}
		if bytes.Count(data, []byte{0}) != len(data) {
			return fmt.Errorf("it still has data after byte %d, where zeros were written", e.start)
		}
	}
	return nil
}
