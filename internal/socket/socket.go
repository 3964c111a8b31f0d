// Package socket makes the reads and writes of a lightly loaded server cheaper.
//
// Go announces each system call to its scheduler, in case the call blocks. In a process that was idle,
// that wakes the runtime's monitor thread, which costs more CPU than a whole decision. The sockets of
// package net never block, so their calls need no announcement.
package socket
