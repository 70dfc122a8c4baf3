package erase

import (
	"testing"
	"unsafe"
)

// The numbers are what a C compiler makes of the kernel's headers.
func TestRequestsHaveTheKernelsLayout(t *testing.T) {
	var n nvmePassthrough
	var s sgHeader
	got := [...]uintptr{
		unsafe.Sizeof(n), unsafe.Offsetof(n.data), unsafe.Offsetof(n.dataLen), unsafe.Offsetof(n.cdw10), unsafe.Offsetof(n.timeoutMS),
		unsafe.Sizeof(s), unsafe.Offsetof(s.data), unsafe.Offsetof(s.timeoutMS), unsafe.Offsetof(s.status), unsafe.Offsetof(s.hostStatus),
	}
	if want := [...]uintptr{72, 24, 36, 40, 64, 88, 16, 40, 64, 68}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
