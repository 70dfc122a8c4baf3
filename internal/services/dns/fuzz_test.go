package dns

import (
	"bytes"
	"testing"

	"github.com/miekg/dns"
)

func FuzzQuery(f *testing.F) {
	for _, name := range []string{"cp0." + zone, "MANY." + zone, "11.0.18.198.in-addr.arpa", "x.y." + zone, `a\.b.example.net`} {
		for _, kind := range []uint16{dns.TypeA, dns.TypePTR, dns.TypeANY} {
			query := new(dns.Msg).SetQuestion(name+".", kind)
			f.Add(must(query.Pack()))
			f.Add(must(query.SetEdns0(4096, true).Pack()))
		}
	}
	s := newService(&Server{Records: records{}, Zones: []string{zone}})
	f.Fuzz(func(t *testing.T, packet []byte) {
		reply, _ := s.respond(packet, client{address: node}, nil)
		if reply == nil {
			return
		}
		var answer dns.Msg
		if err := answer.Unpack(reply); err != nil || !answer.Response || !bytes.Equal(reply[:2], packet[:2]) || len(reply) > maxUDPReply {
			t.Errorf("%x gets %x: %v", packet, reply, err)
		}
		if again, _ := s.respond(reply, client{address: node}, nil); again != nil {
			t.Errorf("the reply %x is answered in turn", reply)
		}
	})
}
