package gather

import (
	"context"
	"fmt"
	"io"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

const (
	script       = "/usr/local/bin/installer-gather.sh"
	scriptOutput = "the installer's logs"
)

// gatherBootstrap runs the installer's script and copies its bundle.
func (r *run) gatherBootstrap(ctx context.Context, bootstrap login, masters []login) {
	if !bootstrap.installed() {
		r.miss(scriptOutput, fmt.Errorf("%s is %s, and not yet installed", bootstrap.Name, bootstrap.State))
		return
	}
	if !bootstrap.pinned() {
		r.miss(scriptOutput, fmt.Errorf("%s: %w", bootstrap.Name, errNotPinned))
		return
	}
	source := "cat /home/core/log-bundle-" + r.id + ".tar.gz"
	if err := r.runScript(ctx, bootstrap, masters); err != nil {
		r.miss("the rest of "+scriptOutput, fmt.Errorf("%s: %w", script, err))
		// The script takes the keys out of rendered-assets only after copying it.
		source = fmt.Sprintf("tar -cz -C /tmp --exclude=artifacts-%[1]s/rendered-assets artifacts-%[1]s", r.id)
	}
	if err := r.fetch(ctx, bootstrap, source); err != nil {
		r.miss(scriptOutput, err)
	}
}

// runScript has a connection of its own, so that the agent ends with the script.
func (r *run) runScript(ctx context.Context, bootstrap login, masters []login) error {
	c, err := r.connect(ctx, bootstrap.Host, nil, []ssh.Signer{bootstrap.key})
	if err != nil {
		return err
	}
	defer c.hangUp()
	line := script + " --id " + r.id
	var forwarded loginAgent
	for _, m := range masters {
		// A zone is the only free text in an address, and means nothing elsewhere.
		line += " " + m.Address.Addr().WithZone("").String()
		if forwarded.find(m.key.PublicKey()) == nil {
			forwarded = append(forwarded, m.key)
		}
	}
	ctx, cancel := within(ctx, r.Deadlines.Script)
	defer cancel()
	output := &tail{most: 1 << 20}
	defer r.addOutput("installer-gather.log", output)
	return c.run(ctx, line, output, func(session *ssh.Session) error {
		if len(forwarded) == 0 {
			return nil
		}
		if err := agent.ForwardToAgent(c.client, forwarded); err != nil {
			return err
		}
		if err := agent.RequestAgentForwarding(session); err != nil {
			r.miss(scriptOutput+" of the control plane", err)
		}
		return nil
	})
}

// fetch copies the archive that a command line prints.
func (r *run) fetch(ctx context.Context, bootstrap login, line string) error {
	c, err := r.connect(ctx, bootstrap.Host, nil, []ssh.Signer{bootstrap.key})
	if err != nil {
		return err
	}
	ctx, cancel := within(ctx, r.Deadlines.Fetch)
	defer cancel()
	from, to := io.Pipe()
	var sender sync.WaitGroup
	defer sender.Wait()
	defer c.hangUp()
	defer from.Close()
	sender.Go(func() { to.CloseWithError(c.run(ctx, line, to, nil)) })
	return r.archive.merge("log-bundle-"+r.id, from, bundleLimits, r.miss)
}
