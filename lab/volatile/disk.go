// Package volatile is a filesystem in memory that loses, when its power is cut,
// all that POSIX lets it lose: syncing a file keeps its data and not its name,
// and syncing a directory keeps its names and not their data.
package volatile

import (
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

const (
	pageSize = 4096
	// syncTime lets a cut fall between a write and the end of its sync.
	syncTime = time.Millisecond
)

// A Disk is one mount, from power-on to a cut.
type Disk struct {
	dir    string
	server *fuse.Server

	mu      sync.Mutex
	root    *inode
	lastIno uint64
	// refusal is the answer to every change and sync, unless it is 0.
	refusal syscall.Errno
	// allow judges each write to the file watched, if it is set.
	watched string
	allow   func(offset int, after func() []byte) bool
}

type inode struct {
	ino          uint64
	mode         uint32
	mtime, ctime time.Time

	data, syncedData []byte
	// dirty has the pages that were written since the last sync.
	dirty              map[int]bool
	names, syncedNames map[string]*inode
}

// Mount puts an empty disk on a directory. The programs that map its files must
// be other than this one.
func Mount(dir string) (*Disk, error) {
	d := &Disk{dir: dir}
	d.root = d.newInode(syscall.S_IFDIR | 0o700)
	return d, d.mount()
}

func (d *Disk) mount() (err error) {
	// Every change passes through the kernel, so its caches stay true.
	forever := time.Hour
	d.server, err = fs.Mount(d.dir, &node{disk: d, inode: d.root}, &fs.Options{
		MountOptions: fuse.MountOptions{Name: "volatile", DirectMountStrict: true, DisableXAttrs: true, ExplicitDataCacheControl: true},
		EntryTimeout: &forever, AttrTimeout: &forever,
	})
	return err
}

func (d *Disk) newInode(mode uint32) *inode {
	d.lastIno++
	now := time.Now()
	return &inode{ino: d.lastIno, mode: mode, mtime: now, ctime: now, dirty: map[int]bool{}, names: map[string]*inode{}}
}

// Refuse fails every change and sync with an error, such as EROFS. 0 ends that.
func (d *Disk) Refuse(errno syscall.Errno) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.refusal = errno
}

// Intercept has allow judge each write to a file in the top directory. It can
// ask for the file as it would be. A write that it refuses fails with EIO.
func (d *Disk) Intercept(name string, allow func(offset int, after func() []byte) bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.watched, d.allow = name, allow
}

func (d *Disk) allows(file *inode, data []byte, offset int) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.root.names[d.watched] != file || d.allow(offset, func() []byte {
		after := resized(slices.Clone(file.data), max(len(file.data), offset+len(data)))
		copy(after[offset:], data)
		return after
	})
}

// Cut fails every sync from now on, even one that has begun.
func (d *Disk) Cut() { d.Refuse(syscall.EIO) }

// Detach frees the directory at once. The disk lasts while any mount namespace has it.
func (d *Disk) Detach() error { return syscall.Unmount(d.dir, syscall.MNT_DETACH) }

// Unmount waits until no program has a file open.
func (d *Disk) Unmount() error {
	if err := d.Detach(); err != nil {
		return err
	}
	d.server.Wait()
	return nil
}

// Restart mounts what a cut has left in place of the disk. Each page, length and
// name that was not synced is there or not, by chance; lost counts those that are not.
func (d *Disk) Restart(chance *rand.Rand) (next *Disk, lost int, err error) {
	if err := d.Unmount(); err != nil {
		return nil, 0, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	c := cut{chance: chance, left: map[*inode]*inode{}}
	next = &Disk{dir: d.dir, root: c.remains(d.root), lastIno: d.lastIno}
	return next, c.lost, next.mount()
}

type cut struct {
	chance *rand.Rand
	left   map[*inode]*inode
	lost   int
}

func (c *cut) keeps() bool {
	keeps := c.chance.IntN(2) == 0
	if !keeps {
		c.lost++
	}
	return keeps
}

func (c *cut) remains(was *inode) *inode {
	if c.left[was] != nil {
		return c.left[was]
	}
	is := &inode{ino: was.ino, mode: was.mode, mtime: was.mtime, ctime: was.ctime, dirty: map[int]bool{}, names: map[string]*inode{}}
	c.left[was] = is

	is.data = slices.Clone(was.syncedData)
	if len(was.data) != len(is.data) && c.keeps() {
		is.data = resized(is.data, len(was.data))
	}
	for _, page := range slices.Sorted(maps.Keys(was.dirty)) {
		if c.keeps() {
			copy(pageOf(is.data, page), pageOf(was.data, page))
		}
	}

	either := maps.Clone(was.names)
	maps.Copy(either, was.syncedNames)
	for _, name := range slices.Sorted(maps.Keys(either)) {
		child := was.syncedNames[name]
		if child != was.names[name] && c.keeps() {
			child = was.names[name]
		}
		if child != nil {
			is.names[name] = c.remains(child)
		}
	}
	is.syncedData, is.syncedNames = slices.Clone(is.data), maps.Clone(is.names)
	return is
}

func (i *inode) sync() {
	i.syncedData, i.syncedNames = resized(i.syncedData, len(i.data)), maps.Clone(i.names)
	for page := range i.dirty {
		copy(pageOf(i.syncedData, page), pageOf(i.data, page))
	}
	clear(i.dirty)
}

func (i *inode) write(data []byte, offset int) {
	i.data = resized(i.data, max(len(i.data), offset+len(data)))
	copy(i.data[offset:], data)
	i.soil(offset, offset+len(data))
}

func (i *inode) truncate(size int) {
	i.soil(size, len(i.data))
	i.data = resized(i.data, size)
}

func (i *inode) soil(from, to int) {
	for page := from / pageSize; from < to && page*pageSize < to; page++ {
		i.dirty[page] = true
	}
	i.mtime = time.Now()
	i.ctime = i.mtime
}

func resized(data []byte, size int) []byte {
	return append(data[:min(len(data), size)], make([]byte, max(0, size-len(data)))...)
}

func pageOf(data []byte, page int) []byte {
	return data[min(len(data), page*pageSize):min(len(data), (page+1)*pageSize)]
}
