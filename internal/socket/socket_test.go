package socket_test

import (
	"net"
	"testing"

	"golang.org/x/net/nettest"

	"github.com/rlsd/rlsd/internal/socket"
)

func TestQuietConnectionKeepsTheContractOfNetConn(t *testing.T) {
	nettest.TestConn(t, func() (client, server net.Conn, stop func(), err error) {
		listener, err := nettest.NewLocalListener("tcp4")
		if err != nil {
			return nil, nil, nil, err
		}
		defer listener.Close()
		client, err = new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
		if err != nil {
			return nil, nil, nil, err
		}
		server, err = listener.Accept()
		stop = func() {
			_ = client.Close()
			_ = server.Close()
		}
		return socket.Quiet(client), socket.Quiet(server), stop, err
	})
}
