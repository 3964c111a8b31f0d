//go:build !linux

package socket

import "net"

// Quiet returns conn. Only Linux has a cheaper way.
func Quiet(conn net.Conn) net.Conn { return conn }
