package socket

import (
	"net"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Quiet returns a connection that behaves as conn does, but does not announce its usual reads and
// writes. One that is not a plain socket, as with TLS, is returned as it is.
func Quiet(conn net.Conn) net.Conn {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return conn
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return conn
	}
	c := &quietConn{Conn: conn, raw: raw}
	c.reading.attempt = c.reading.read
	c.writing.attempt = c.writing.write
	return c
}

// quietConn leaves whatever is unusual to Conn, so errors are those of package net. A reset by
// the peer may read as the end of the stream.
type quietConn struct {
	net.Conn
	raw              syscall.RawConn
	reading, writing transfer
}

// transfer is a read or a write under way.
type transfer struct {
	mu     sync.Mutex
	buffer []byte
	done   int // bytes
	// attempt is the method read or write, bound once so that a call does not allocate. It returns
	// false to be called again when the socket is ready.
	attempt func(fd uintptr) bool
}

func (t *transfer) read(fd uintptr) bool { return t.call(unix.SYS_READ, fd) != syscall.EAGAIN }

func (t *transfer) write(fd uintptr) bool {
	_ = t.call(unix.SYS_WRITE, fd) // Conn writes the rest, or meets the error again
	return true
}

func (t *transfer) call(trap, fd uintptr) syscall.Errno {
	n, _, errno := syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(t.buffer))), uintptr(len(t.buffer)))
	if errno == 0 {
		t.done = int(n)
	}
	return errno
}

// run returns how many bytes of buffer the attempts have moved, which is 0 after any error.
func (t *transfer) run(buffer []byte, withSocket func(func(uintptr) bool) error) int {
	t.buffer = buffer
	t.done = 0
	_ = withSocket(t.attempt) // a deadline or a Close, which Conn reports too
	t.buffer = nil
	return t.done
}

func (c *quietConn) Read(p []byte) (int, error) {
	c.reading.mu.Lock()
	defer c.reading.mu.Unlock()
	if n := c.reading.run(p, c.raw.Read); n > 0 {
		return n, nil
	}
	return c.Conn.Read(p)
}

func (c *quietConn) Write(p []byte) (int, error) {
	c.writing.mu.Lock()
	defer c.writing.mu.Unlock()
	written := c.writing.run(p, c.raw.Write)
	if written == len(p) {
		return written, nil
	}
	rest, err := c.Conn.Write(p[written:])
	return written + rest, err
}

// SyscallConn is for go-redis, which peeks at a connection before each use to see whether the server
// has closed it.
func (c *quietConn) SyscallConn() (syscall.RawConn, error) { return peeker{c.raw}, nil }

// peeker is a RawConn whose Read returns at once, and without calling its function, if the socket is
// open and has nothing to read.
type peeker struct{ syscall.RawConn }

func (p peeker) Read(peek func(fd uintptr) bool) error {
	return p.RawConn.Read(func(fd uintptr) bool {
		var b byte
		_, _, errno := syscall.RawSyscall6(unix.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&b)), 1, syscall.MSG_PEEK, 0, 0)
		return errno == syscall.EAGAIN || peek(fd)
	})
}
