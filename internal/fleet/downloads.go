package fleet

import (
	"net/netip"
	"slices"
	"sync"
)

// Download is how far a file has come on its way to a machine.
type Download struct {
	File      string `json:"file"`
	SentBytes int64  `json:"sent_bytes"`
	SizeBytes int64  `json:"size_bytes"`
}

// transfer is asked for its progress, so that sending costs nothing more.
type transfer struct{ progress func() Download }

// Download records that a file is on its way to an address, until done is
// called. progress is called under the fleet's lock.
func (f *Fleet) Download(address netip.Addr, progress func() Download) (done func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.at(address)
	if r == nil {
		return func() {}
	}
	t := &transfer{progress}
	f.downloads[r] = append(f.downloads[r], t)
	return sync.OnceFunc(func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.downloads[r] = slices.DeleteFunc(f.downloads[r], func(o *transfer) bool { return o == t }); len(f.downloads[r]) == 0 {
			delete(f.downloads, r)
		}
		f.touch(r)
	})
}

// downloadOf gives the latest, as an earlier one may be from a boot that is over.
func (f *Fleet) downloadOf(r *record) Download {
	if all := f.downloads[r]; len(all) > 0 {
		return all[len(all)-1].progress()
	}
	return Download{}
}
