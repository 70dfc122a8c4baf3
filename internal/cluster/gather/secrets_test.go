package gather

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/bootd/bootd/boot"
)

func TestAServerThatAsksForNoKeyIsLentNone(t *testing.T) {
	key, _ := newKey(t)
	settings := &ssh.ServerConfig{NoClientAuth: true}
	settings.AddHostKey(key)
	l, err := net.Listen("tcp4", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	go func() {
		if conn, err := l.Accept(); err == nil {
			defer conn.Close()
			if server, _, _, err := ssh.NewServerConn(conn, settings); err == nil {
				_ = server.Wait()
			}
		}
	}()
	_, missing, err := Write(t.Context(), t.TempDir(), Request{
		Hosts: []Host{{Name: "b", Role: boot.RoleBootstrap, Address: l.Addr().(*net.TCPAddr).AddrPort(), HostKey: firstUse()}},
		Keys:  []ssh.Signer{key}, Deadlines: Usual,
	})
	if err != nil || !strings.Contains(fmt.Sprint(missing), "asks for no key") {
		t.Errorf("got %v, %v", missing, err)
	}
}
