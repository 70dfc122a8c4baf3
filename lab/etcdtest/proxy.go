package etcdtest

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// A Proxy is one box's way to etcd, which can break at the worst moment.
type Proxy struct {
	Address string

	mu sync.Mutex
	// trigger is in the request whose answer is to be lost, and staysCut is what follows that.
	trigger  []byte
	staysCut bool
	cut      bool
}

// Proxy opens one that ends with the test.
func (s *Server) Proxy() *Proxy {
	l := listen(s.t)
	s.t.Cleanup(func() { l.Close() })
	p := &Proxy{Address: l.Addr().String()}
	go func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			go p.pass(client, s.Address)
		}
	}()
	return p
}

// LoseAnswer lets the next request with a text reach etcd, and loses all answers on
// that connection. With staysCut, nothing passes after that until Mend.
func (p *Proxy) LoseAnswer(text string, staysCut bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trigger, p.staysCut = []byte(text), staysCut
}

// Cut lets nothing pass until Mend.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = true
}

// Mend lets all pass again.
func (p *Proxy) Mend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = false
}

// judge says whether a piece of a request passes, and whether it is the last that does.
func (p *Proxy) judge(request []byte) (passes, last bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cut || p.trigger == nil || !bytes.Contains(request, p.trigger) {
		return !p.cut, false
	}
	p.trigger, p.cut = nil, p.staysCut
	return true, true
}

func (p *Proxy) pass(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	var deaf atomic.Bool
	go func() {
		defer client.Close()
		_, _ = io.Copy(writerFunc(func(answer []byte) (int, error) {
			if deaf.Load() {
				return len(answer), nil
			}
			return client.Write(answer)
		}), server)
	}()
	// The client gives up by its own timeout, by when etcd has long carried the request out.
	_, _ = io.Copy(writerFunc(func(request []byte) (int, error) {
		passes, last := p.judge(request)
		if !passes {
			return 0, net.ErrClosed
		}
		if last {
			deaf.Store(true)
		}
		return server.Write(request)
	}), client)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }
