//go:build !linux

package statefile

// releasePages leaves the pages that bbolt has read to the operating system.
func (f *File) releasePages() {}
