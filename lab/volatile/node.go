package volatile

import (
	"context"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// node is an inode as FUSE sees it.
type node struct {
	fs.Inode
	disk  *Disk
	inode *inode
}

// The library answers for a method that it does not find, often with success.
var _ interface {
	fs.NodeGetattrer
	fs.NodeSetattrer
	fs.NodeLookuper
	fs.NodeReaddirer
	fs.NodeCreater
	fs.NodeMkdirer
	fs.NodeMknoder
	fs.NodeUnlinker
	fs.NodeRmdirer
	fs.NodeRenamer
	fs.NodeOpener
	fs.NodeReader
	fs.NodeWriter
	fs.NodeFlusher
	fs.NodeFsyncer
} = (*node)(nil)

func (n *node) change(do func()) syscall.Errno {
	n.disk.mu.Lock()
	defer n.disk.mu.Unlock()
	if n.disk.refusal == 0 {
		do()
	}
	return n.disk.refusal
}

func (i *inode) describe(out *fuse.Attr) {
	out.Ino, out.Mode, out.Size, out.Nlink = i.ino, i.mode, uint64(len(i.data)), 1
	out.SetTimes(nil, &i.mtime, &i.ctime)
}

func (n *node) child(ctx context.Context, i *inode, out *fuse.EntryOut) *fs.Inode {
	i.describe(&out.Attr)
	return n.NewInode(ctx, &node{disk: n.disk, inode: i}, fs.StableAttr{Mode: i.mode & syscall.S_IFMT, Ino: i.ino})
}

func (n *node) Getattr(_ context.Context, _ fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	n.disk.mu.Lock()
	defer n.disk.mu.Unlock()
	n.inode.describe(&out.Attr)
	return 0
}

func (n *node) Setattr(_ context.Context, _ fs.FileHandle, in *fuse.SetAttrIn, out *fuse.AttrOut) syscall.Errno {
	return n.change(func() {
		if size, ok := in.GetSize(); ok {
			n.inode.truncate(int(size))
		}
		if mode, ok := in.GetMode(); ok {
			n.inode.mode, n.inode.ctime = n.inode.mode&syscall.S_IFMT|mode, time.Now()
		}
		n.inode.describe(&out.Attr)
	})
}

func (n *node) Lookup(ctx context.Context, name string, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	n.disk.mu.Lock()
	defer n.disk.mu.Unlock()
	if i := n.inode.names[name]; i != nil {
		return n.child(ctx, i, out), 0
	}
	return nil, syscall.ENOENT
}

func (n *node) Readdir(context.Context) (fs.DirStream, syscall.Errno) {
	n.disk.mu.Lock()
	defer n.disk.mu.Unlock()
	var entries []fuse.DirEntry
	for _, name := range slices.Sorted(maps.Keys(n.inode.names)) {
		entries = append(entries, fuse.DirEntry{Name: name, Mode: n.inode.names[name].mode, Ino: n.inode.names[name].ino})
	}
	return fs.NewListDirStream(entries), 0
}

func (n *node) Mknod(ctx context.Context, name string, mode, _ uint32, out *fuse.EntryOut) (child *fs.Inode, errno syscall.Errno) {
	errno = n.change(func() {
		n.inode.names[name] = n.disk.newInode(mode)
		child = n.child(ctx, n.inode.names[name], out)
	})
	return child, errno
}

func (n *node) Mkdir(ctx context.Context, name string, mode uint32, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	return n.Mknod(ctx, name, mode|syscall.S_IFDIR, 0, out)
}

func (n *node) Create(ctx context.Context, name string, _, mode uint32, out *fuse.EntryOut) (*fs.Inode, fs.FileHandle, uint32, syscall.Errno) {
	child, errno := n.Mknod(ctx, name, mode|syscall.S_IFREG, 0, out)
	return child, nil, 0, errno
}

func (n *node) Unlink(_ context.Context, name string) syscall.Errno {
	return n.change(func() { delete(n.inode.names, name) })
}

func (n *node) Rmdir(ctx context.Context, name string) syscall.Errno {
	n.disk.mu.Lock()
	full := n.inode.names[name] != nil && len(n.inode.names[name].names) > 0
	n.disk.mu.Unlock()
	if full {
		return syscall.ENOTEMPTY
	}
	return n.Unlink(ctx, name)
}

func (n *node) Rename(_ context.Context, name string, to fs.InodeEmbedder, newName string, flags uint32) syscall.Errno {
	if flags != 0 {
		return syscall.EINVAL
	}
	return n.change(func() {
		moved := n.inode.names[name]
		delete(n.inode.names, name)
		to.(*node).inode.names[newName], moved.ctime = moved, time.Now()
	})
}

func (n *node) Open(_ context.Context, flags uint32) (fs.FileHandle, uint32, syscall.Errno) {
	if flags&syscall.O_ACCMODE == syscall.O_RDONLY {
		return nil, 0, 0
	}
	return nil, 0, n.change(func() {})
}

func (n *node) Read(_ context.Context, _ fs.FileHandle, into []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	n.disk.mu.Lock()
	defer n.disk.mu.Unlock()
	data := n.inode.data
	return fuse.ReadResultData(into[:copy(into, data[min(int(offset), len(data)):])]), 0
}

func (n *node) Write(_ context.Context, _ fs.FileHandle, data []byte, offset int64) (uint32, syscall.Errno) {
	if !n.disk.allows(n.inode, data, int(offset)) {
		return 0, syscall.EIO
	}
	return uint32(len(data)), n.change(func() { n.inode.write(data, int(offset)) })
}

// Flush asks the kernel to stop calling it. A child of this program closes its
// files between fork and exec, and may hold up the thread that would answer.
func (n *node) Flush(context.Context, fs.FileHandle) syscall.Errno { return syscall.ENOSYS }

func (n *node) Fsync(context.Context, fs.FileHandle, uint32) syscall.Errno {
	time.Sleep(syncTime)
	return n.change(n.inode.sync)
}
