package timeline

import "github.com/bootd/bootd/boot"

// HostEntry is an entry, and whose it is.
type HostEntry struct {
	MAC      boot.MAC `json:"mac"`
	Hostname string   `json:"hostname"`
	Entry
}

// Changes is what has happened since the last call of [Log.Changes].
type Changes struct {
	// Hosts may have changed or gone.
	Hosts map[boot.MAC]struct{}
	// Entries are new. Their Hostname is not set.
	Entries []HostEntry
}

// Changes serves one reader. The log collects nothing before its first call, or
// after [Log.StopChanges].
func (l *Log) Changes() Changes {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := Changes{Hosts: map[boot.MAC]struct{}{}}
	if l.feed != nil {
		last = *l.feed
	}
	for host := range l.downloads {
		last.Hosts[host] = struct{}{}
	}
	l.feed = &Changes{Hosts: map[boot.MAC]struct{}{}}
	return last
}

// StopChanges ends the collecting.
func (l *Log) StopChanges() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.feed = nil
}

// Touch lists a host among the changes, without an entry.
func (l *Log) Touch(host boot.MAC) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.touchLocked(host)
}

func (l *Log) touchLocked(host boot.MAC) {
	if l.feed != nil {
		l.feed.Hosts[host] = struct{}{}
	}
}
