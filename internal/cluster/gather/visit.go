package gather

import (
	"bytes"
	"context"
	"fmt"
	"net/url"

	"golang.org/x/crypto/ssh"
)

const maxOutputBytes = 32 << 20

// commands only read. Those that a failing node may hang on come last.
var commands = []struct{ file, line string }{
	{"addresses.txt", "ip address"},
	{"routes.txt", "ip route show table all"},
	{"journal.log", "sudo -n journalctl --no-pager --output=short-iso --lines=100000"},
	{"failed-units.txt", "systemctl list-units --state=failed --no-pager"},
	{"containers.txt", "sudo -n crictl ps --all"},
	{"os.txt", "sudo -n rpm-ostree status"},
}

// visit runs the commands on a host, through the bastion if there is one, and
// directly if that fails. It gives nil unless the host answered all of them.
func (r *run) visit(ctx context.Context, h Host, bastion *login) *login {
	c, err := r.connect(ctx, h, bastion, r.Keys)
	if err != nil && bastion != nil && h.Address.IsValid() {
		first := err
		if c, err = r.connect(ctx, h, nil, r.Keys); err != nil {
			err = fmt.Errorf("through %s: %w; directly: %w", bastion.Name, first, err)
		}
	}
	if err != nil {
		r.miss(h.Name, fmt.Errorf("%w; the host is %s", err, h.State))
		return nil
	}
	defer c.hangUp()
	r.record(c.login)

	ctx, cancel := within(ctx, r.Deadlines.Commands)
	defer cancel()
	var lost error
	for _, command := range commands {
		name := "hosts/" + url.PathEscape(h.Name) + "/" + command.file
		if lost != nil {
			r.miss(name, lost)
			continue
		}
		output := &tail{most: maxOutputBytes}
		err := c.run(ctx, command.line, output, nil)
		r.addOutput(name, output)
		if err != nil {
			r.miss(name, err)
		}
		if err != nil && !exited(err) {
			lost = fmt.Errorf("the connection was lost at %s", command.file)
		}
	}
	if lost != nil {
		return nil
	}
	return &c.login
}

func (r *run) record(l login) {
	entry := reached{Host: l.Name, Address: l.Address.Addr(), Key: ssh.FingerprintSHA256(l.key.PublicKey()), HostKey: l.HostKey.Known()}
	if l.via != nil {
		entry.Via = l.via.Name
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.manifest.Reached = append(r.manifest.Reached, entry)
}

func (r *run) addOutput(name string, output *tail) {
	data := output.bytes()
	if output.total > output.most {
		// Half a line may be the end of an install URL.
		_, data, _ = bytes.Cut(data, []byte("\n"))
		r.miss(name, fmt.Errorf("only the last %d MiB are kept", output.most>>20))
	}
	r.add(name, data)
}
