package tftp

import (
	"io"
	"net"
	"net/netip"
	"reflect"
	"strconv"
	"strings"

	"github.com/pin/tftp/v3"
)

// request is a read request that pin/tftp has parsed.
type request struct {
	client netip.AddrPort
	mode   string
	// options has its names in lower case.
	options map[string]string
	// socket is the transfer's own port. The library closes it only at the end of
	// its ReadFrom, or when the handler returns an error.
	socket *net.UDPConn
}

// requestOf reads private fields, as pin/tftp shows a handler neither the options
// nor the socket. If another version moves them, every test of the server fails.
func requestOf(out io.ReaderFrom) request {
	sender := reflect.ValueOf(out).Elem()
	socket := sender.FieldByName("conn").Elem().Elem().FieldByName("conn")
	r := request{
		client:  clientOf(out.(tftp.OutgoingTransfer).RemoteAddr()),
		mode:    sender.FieldByName("mode").String(),
		options: map[string]string{},
		socket:  reflect.NewAt(socket.Type().Elem(), socket.UnsafePointer()).Interface().(*net.UDPConn),
	}
	for name, value := range sender.FieldByName("opts").Seq2() {
		r.options[strings.ToLower(name.String())] = value.String()
	}
	return r
}

// limitBlockSize sets a private field, as the library's SetBlockSize ignores 512.
func limitBlockSize(out io.ReaderFrom, size int) {
	limit := (*int)(reflect.ValueOf(out).Elem().FieldByName("maxBlockLen").Addr().UnsafePointer())
	*limit = min(*limit, size)
}

// askedBlockSize gives the blksize option, unless there is none or it is too small to grant.
func (r request) askedBlockSize() (size int, ok bool) {
	size, err := strconv.Atoi(r.options["blksize"])
	return size, err == nil && size >= plainBlockSize
}
