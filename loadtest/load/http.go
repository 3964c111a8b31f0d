package load

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"net/http"
	"sync"
)

// httpConn makes one call at a time over HTTP/1.1.
type httpConn struct {
	net.Conn
	run         *run
	in          *bufio.Reader
	nextRequest func() []byte
	reply       bytes.Buffer

	closed     chan struct{}
	markClosed func()
}

func newHTTPConn(r *run, socket net.Conn) *httpConn {
	head := fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n",
		r.message.path, r.Addr, len(r.message.body))
	if r.Request.Interface == Proxy {
		head = fmt.Appendf(nil, "GET / HTTP/1.1\r\nHost: %s\r\n", r.Addr)
	}
	closed := make(chan struct{})
	return &httpConn{
		Conn: socket, run: r, in: bufio.NewReader(socket), nextRequest: r.message.filler(head, r.keys.drawer()),
		closed: closed, markClosed: sync.OnceFunc(func() { close(closed) }),
	}
}

func (c *httpConn) Close() error {
	c.markClosed()
	return c.Conn.Close()
}

func (c *httpConn) call() error {
	schedule := c.run.schedule
	for {
		due, ok := schedule.take()
		if !ok {
			select {
			case <-schedule.wake:
				continue
			case <-schedule.over:
				return nil
			case <-c.closed:
				return net.ErrClosed
			}
		}
		schedule.wakeIfDue()

		o, last, err := c.roundTrip()
		if err != nil {
			c.run.recorder.fail(lostCause(err), 1)
			return err
		}
		c.run.recorder.add(o, schedule.now()-due)
		if last {
			return errRetired
		}
	}
}

// roundTrip makes one call, and reports whether it is the connection's last.
func (c *httpConn) roundTrip() (o outcome, last bool, err error) {
	if _, err := c.Write(c.nextRequest()); err != nil {
		return o, true, err
	}
	response, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return o, true, err
	}
	defer response.Body.Close()
	c.reply.Reset()
	if _, err := c.reply.ReadFrom(response.Body); err != nil {
		return o, true, err
	}
	if c.run.Request.Interface == Proxy {
		return readStatus(response), response.Close, nil
	}
	// Neither a refusal nor an error has status 200, so only the body tells them apart.
	o = c.run.message.read(c.reply.Bytes())
	if o.failure != "" && response.StatusCode != http.StatusOK {
		o.failure = "HTTP " + response.Status
	}
	return o, response.Close, nil
}
