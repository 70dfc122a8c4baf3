package dhcp

import (
	"sync"

	"github.com/bootd/bootd/boot"
)

const (
	// maxQueues is large because the Grants that wait together share one sync.
	maxQueues = 2048
	// maxQueued keeps one client from crowding out the others.
	maxQueued = 4
)

// queues runs blocking work in order for each client, so that a RELEASE cannot
// overtake the REQUEST after it. It has one goroutine for each busy client.
type queues struct {
	workers sync.WaitGroup

	mu      sync.Mutex
	waiting map[boot.MAC][]func()
}

// add reports whether there was room for work.
func (q *queues) add(mac boot.MAC, work func()) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	queue, busy := q.waiting[mac]
	if len(queue) >= maxQueued || !busy && len(q.waiting) >= maxQueues {
		return false
	}
	if q.waiting == nil {
		q.waiting = make(map[boot.MAC][]func())
	}
	q.waiting[mac] = append(queue, work)
	if !busy {
		q.workers.Go(func() {
			for work := q.next(mac); work != nil; work = q.next(mac) {
				work()
			}
		})
	}
	return true
}

func (q *queues) next(mac boot.MAC) func() {
	q.mu.Lock()
	defer q.mu.Unlock()
	queue := q.waiting[mac]
	if len(queue) == 0 {
		delete(q.waiting, mac)
		return nil
	}
	q.waiting[mac] = queue[1:]
	return queue[0]
}

func (q *queues) wait() { q.workers.Wait() }
