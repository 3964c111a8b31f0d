package testenv

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// TCPRelay stands between a client and a server, as a DNS name or a slow or faulty network does.
type TCPRelay struct {
	Addr string

	target atomic.Pointer[string]
	cut    atomic.Bool
	oneWay atomic.Int64 // a time.Duration
}

// Relay listens on a free address, and forwards each connection to target.
func Relay(t TB, target string) *TCPRelay {
	t.Helper()
	r := &TCPRelay{Addr: FreeAddr(t)}
	r.Redirect(target)
	listener, err := net.Listen("tcp", r.Addr)
	must(t, err)
	var clients []net.Conn
	var accepting, forwarding sync.WaitGroup
	accepting.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			clients = append(clients, client)
			forwarding.Go(func() { r.forward(client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		accepting.Wait()
		for _, client := range clients {
			_ = client.Close()
		}
		forwarding.Wait()
	})
	return r
}

// Redirect sends new connections to target. Those that are open stay where they are.
func (r *TCPRelay) Redirect(target string) { r.target.Store(&target) }

// CutAtNextReply closes the connection on which the server answers the next script call, and passes
// nothing on. Other commands, which a client may send at any time, are left alone.
func (r *TCPRelay) CutAtNextReply() { r.cut.Store(true) }

// SetRoundTrip delays what is sent from now on by half of d in each direction, as distance does.
func (r *TCPRelay) SetRoundTrip(d time.Duration) { r.oneWay.Store(int64(d / 2)) }

func (r *TCPRelay) forward(client net.Conn) {
	server, err := net.Dial("tcp", *r.target.Load())
	if err != nil {
		_ = client.Close()
		return
	}
	var doomed atomic.Bool
	watchRequest := func(request []byte) bool {
		if bytes.Contains(request, []byte("EVAL")) && r.cut.Swap(false) {
			doomed.Store(true)
		}
		return true
	}
	var directions sync.WaitGroup
	directions.Go(func() { r.carry(client, server, watchRequest) })
	directions.Go(func() { r.carry(server, client, func([]byte) bool { return !doomed.Load() }) })
	directions.Wait()
}

// packet is bytes on their way.
type packet struct {
	data    []byte
	arrives time.Time
}

// carry passes on what from sends, until it closes or something may not pass. Then it closes to.
func (r *TCPRelay) carry(from, to net.Conn, mayPass func([]byte) bool) {
	packets := make(chan packet, 1024)
	var delivering sync.WaitGroup
	delivering.Go(func() {
		deliver(packets, to)
		_ = to.Close()
		for range packets {
			continue // nobody is left to take them
		}
	})
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !mayPass(buffer[:n]) {
			break
		}
		packets <- packet{data: bytes.Clone(buffer[:n]), arrives: time.Now().Add(time.Duration(r.oneWay.Load()))}
	}
	close(packets)
	delivering.Wait()
}

// deliver writes each packet at its time, until there are no more or something fails.
func deliver(packets <-chan packet, to net.Conn) {
	alarm, err := newAlarm()
	if err != nil {
		return
	}
	defer alarm.close()
	for p := range packets {
		if err := alarm.sleep(time.Until(p.arrives)); err != nil {
			return
		}
		if _, err := to.Write(p.data); err != nil {
			return
		}
	}
}
