package hardware

import (
	"context"
	"net"
	"os"
	"testing"
)

func TestATPMThatHangsDoesNotHangTheInventory(t *testing.T) {
	m := &Machine{Root: t.TempDir()}
	for _, dir := range []string{"/sys/class/tpmrm/tpmrm0", "/dev"} {
		if err := os.MkdirAll(m.Path(dir), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	silent, err := net.Listen("unix", m.Path("/dev/tpmrm0"))
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	ctx, giveUp := context.WithCancel(t.Context())
	asked := make(chan net.Conn, 1)
	go func() {
		conn, _ := silent.Accept()
		asked <- conn
		giveUp()
	}()
	if inv := m.Inventory(ctx); inv.TPMKey != nil || inv.TPMError != "it does not answer" {
		t.Errorf("got the key %x and the error %q", inv.TPMKey, inv.TPMError)
	}
	_ = (<-asked).Close()
}
